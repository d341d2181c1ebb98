"""The complexity table: parameters, FLOPs, latency and peak memory."""

import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import torch
from torch.utils.flop_counter import FlopCounterMode

from iqagl_plugin import parallel
from iqagl_plugin.devices import choose_device, peak_memory, synchronise
from iqagl_plugin.options import refuse_unknown, require_positive
from iqagl_plugin.toolbox import peers
from iqagl_plugin.toolbox.unweighted import BACKBONES, build_for_cost

HEADER = ("metric", "parameters_m", "gflops", "latency_ms", "peak_memory_mb", "note")


@dataclass(frozen=True)
class CostConfig:
    """What to measure, on one pair of which size."""

    metrics: tuple[str, ...]
    width: int = 224
    height: int = 224
    repeats: int = 5

    def __post_init__(self) -> None:
        require_positive(self, "width", "height", "repeats")


def measure_all(config: CostConfig, device: str | None) -> list[list[object]]:
    """Rows under `HEADER`. Each metric has a process of its own, so that memory is its own."""
    refuse_unknown(config.metrics, [*peers.names(), *BACKBONES, "iqagl-paper"], "metrics")
    rows: list[list[object]] = []
    with parallel.progress("measuring", len(config.metrics), "metric") as bar:
        for name in config.metrics:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                try:
                    rows.append([name, *pool.submit(_measure, name, config, device).result(), ""])
                except Exception as error:  # One metric's failure must not lose the others' rows.
                    rows.append([name, None, None, None, None, f"unavailable ({error!r:.100})"])
            bar.update()
    return rows


def _measure(name: str, config: CostConfig, device_name: str | None) -> list[float]:
    device = choose_device(device_name)
    metric = build_for_cost(name, device)
    distorted, reference = torch.rand(2, 1, 3, config.height, config.width, device=device)
    with FlopCounterMode(display=False, custom_mapping=_CPU_ATTENTION) as counter:
        metric(distorted, reference)  # This also warms up.
    times = []
    for _ in range(config.repeats):
        start = time.perf_counter()
        metric(distorted, reference)
        synchronise(device)
        times.append(time.perf_counter() - start)
    parameters = sum(parameter.numel() for parameter in metric.parameters())
    figures = [parameters / 1e6, counter.get_total_flops() / 1e9, statistics.median(times) * 1e3]
    return [round(value, 2) for value in (*figures, peak_memory(device) / 1e6)]


def _attention_flops(query: torch.Size, key: torch.Size, *_: object, **__: object) -> int:
    return 4 * query.numel() * key[-2]


# torch counts fused attention on a GPU, but has no formula for it on a CPU.
_CPU_ATTENTION = {torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: _attention_flops}
