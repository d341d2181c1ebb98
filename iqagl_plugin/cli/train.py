"""`iqagl train`."""

from pathlib import Path
from typing import Annotated

import typer

from iqagl_plugin.cli.common import OverridesOption, integers, print_table

_FIGURES = ("n", "srcc", "krcc", "plcc", "plcc_fitted", "rmse")


def train(
    config: Annotated[str, typer.Argument(help="A YAML file, or a packaged config's name.")],
    output: Annotated[Path, typer.Option(help="A new folder for the run.")],
    overrides: OverridesOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the run there.")] = False,
    seeds: Annotated[str | None, typer.Option(help="One run for each, such as 0,1,2.")] = None,
    splits: Annotated[str | None, typer.Option(help="The same for split seeds or folds.")] = None,
) -> None:
    """Train or fine-tune a head with pyiqa's loop, and test it."""
    from iqagl_plugin.config_files import read_config

    content = read_config(config, overrides or ())

    from iqagl_plugin import parallel
    from iqagl_plugin.files import write_json
    from iqagl_plugin.options import parse
    from iqagl_plugin.toolbox import launcher
    from iqagl_plugin.toolbox.config import RunConfig
    from iqagl_plugin.training.report import summarise

    runs = launcher.variations(parse(RunConfig, content, config), integers(seeds), integers(splits))
    with parallel.process_group():
        results = {name: launcher.train(run, output / name, resume) for name, run in runs.items()}
        if parallel.rank() > 0:
            return
    for name, result in results.items():
        best = result["validation"]
        print(f"{output / name}: epoch {best['epoch']} kept, validation SRCC {best['val_srcc']}")
        rows = [
            [test["dataset"], test["caveat"], when, *(figures[key] for key in _FIGURES)]
            for test in result["test"]
            for when, figures in (("before", test.get("before")), ("trained", test))
            if figures
        ]
        if rows:
            print_table(["test set", "", "weights", *_FIGURES], rows)
    if len(results) > 1:
        summary = summarise(results)
        write_json(output / "summary.json", summary)
        keys = ("dataset", "figure", "median", "min", "max")
        print_table(keys, ([entry[key] for key in keys] for entry in summary))
