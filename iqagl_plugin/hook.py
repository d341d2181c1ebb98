"""Registers the plugin as soon as pyiqa is imported, without importing it.

`pyiqa.create_metric` consults no entry point, so nothing else would run our code in time.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def install() -> None:
    """Register now if pyiqa is loaded, and otherwise when it is."""
    if "pyiqa" in sys.modules:
        _register(sys.modules["pyiqa"])
    else:
        sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "pyiqa":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in later)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == "pyiqa":
                    _register(module)

            spec.loader.exec_module = execute_and_register
        return spec


def _register(pyiqa: Any) -> None:
    """Whatever goes wrong, pyiqa must still import. Only asking for our metric then fails."""
    try:
        __import__("iqagl_plugin.toolbox.registration", fromlist=["register"]).register()
    except Exception as error:
        cause, create_metric = error, getattr(pyiqa, "create_metric", None)

        def create_other_metric(metric_name: str, *arguments: object, **options: object) -> object:
            if metric_name == "iqagl" or create_metric is None:
                raise RuntimeError(
                    f"iqagl cannot register with this pyiqa ({cause!r}): upgrade iqagl, or run "
                    "pip install 'pyiqa==0.1.16'"
                ) from cause
            return create_metric(metric_name, *arguments, **options)

        pyiqa.create_metric = create_other_metric
