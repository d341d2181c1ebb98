"""Timing rivals side by side. It needs only the standard library."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Timing(NamedTuple):
    """Seconds a call."""

    median: float
    least: float
    most: float

    def __str__(self) -> str:
        digits = 1 if self.median < 0.1 else 0
        median, least, most = (f"{1000 * value:.{digits}f}" for value in self)
        return f"{median} ({least}–{most})" if self.least < self.most else f"{median} (one call)"


def interleave(
    calls: Mapping[str, Callable[[], object]], rounds: int = 7, seconds: float = 4
) -> dict[str, Timing]:
    """Take turns, so that a busy moment hits all alike. Each stops once it has had `seconds`.

    The first call only warms up, unless it alone used up the time.
    """
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in calls.items():
            if sum(times[name]) < seconds:
                start = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - start)
    kept = {name: found[1:] or found for name, found in times.items()}
    return {name: Timing(statistics.median(t), min(t), max(t)) for name, t in kept.items()}
