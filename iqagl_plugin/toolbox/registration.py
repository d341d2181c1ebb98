"""Making pyiqa know the plugin. It runs on every `import pyiqa`, so it imports none of our code."""

from typing import Any

from pyiqa.default_model_configs import DEFAULT_CONFIGS
from pyiqa.models.inference_model import InferenceModel
from pyiqa.utils import registry

NAME = "iqagl"


def register() -> None:
    """Add the metric, architecture, loss, dataset and training model. Repeating it is harmless."""
    for target, name, path in (
        (registry.ARCH_REGISTRY, "IQAGL", "metric.metric:Metric"),
        (registry.LOSS_REGISTRY, "IqaglLoss", "metric.loss:Loss"),
        (registry.DATASET_REGISTRY, "IqaglDataset", "toolbox.dataset:IqaglDataset"),
        (registry.MODEL_REGISTRY, "IqaglModel", "toolbox.model:IqaglModel"),
    ):
        target.register_lazy(name, f"iqagl_plugin.{path}", override=True)
    DEFAULT_CONFIGS[NAME] = {
        "metric_opts": {"type": "IQAGL"},
        "metric_mode": "FR",
        "lower_better": False,
        "score_range": "0, 1",
    }
    InferenceModel.__new__ = staticmethod(_new_inference_model)


def _new_inference_model(cls: type, metric_name: object = None, *_: Any, **__: Any) -> object:
    """Our metric gets a subclass: pyiqa's class misreads files before a network sees them."""
    if cls is InferenceModel and metric_name == NAME:
        from iqagl_plugin.toolbox.inference import IqaglInference

        cls = IqaglInference
    return object.__new__(cls)
