"""Sharing work between threads, and between the processes that `torchrun` starts."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from itertools import batched, chain, islice
from typing import Any

import torch
from torch import Tensor, distributed
from tqdm import tqdm

# Each can add one result beyond the budget, and that may be a very large image.
_BURST_THREADS = 4


def ahead[T, R](function: Callable[[T], R], items: Iterable[T], depth: int = 2) -> Iterator[R]:
    """`map`, with threads working on up to `depth` items beyond the one in use."""
    with ThreadPoolExecutor(depth) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_bursts[T, R](
    function: Callable[[T], R], items: Iterable[T], budget: int = 2**26
) -> Iterator[R]:
    """`map` for a caller that keeps the cores busy: threads make `budget` bytes of tensors at once.

    The caller then has the cores to itself. Threads that work beside torch stall its own, and even
    idle ones that have used it make OpenMP stop spinning, which slows every operation.
    """
    threads = min(torch.get_num_threads(), _BURST_THREADS)
    waves = batched(items, threads, strict=False)
    for first in waves:
        ready, room = deque[R](), budget
        with ThreadPoolExecutor(threads) as pool:
            for wave in chain([first], waves):
                ready += pool.map(function, wave)
                made = islice(reversed(ready), len(wave))
                room -= sum(result.nbytes for result in made if isinstance(result, Tensor))
                if room <= 0:
                    break
        while ready:
            yield ready.popleft()


@contextmanager
def process_group() -> Iterator[None]:
    """Under `torchrun`, join the other processes and take this one's GPU. Otherwise do nothing."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or distributed.is_initialized():
        yield
        return
    if cuda := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    # Shares of a long job can end hours apart.
    distributed.init_process_group("nccl" if cuda else "gloo", timeout=timedelta(days=1))
    try:
        yield
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    """This process's number. Number 0 prints and writes the results."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def world_size() -> int:
    """How many processes share the job."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def share[T](items: Sequence[T]) -> Sequence[T]:
    """This process's run of consecutive items."""
    return items[len(items) * rank() // world_size() : len(items) * (rank() + 1) // world_size()]


def gather[T](items: list[T]) -> list[T]:
    """Every process's items, in the order of their numbers. It waits for them all."""
    if world_size() == 1:
        return items
    shares: list[Any] = [None] * world_size()
    distributed.all_gather_object(shares, items)
    return [item for part in shares for item in part]


def progress(description: str, total: int, unit: str = "pair", initial: int = 0) -> tqdm[Any]:
    """A progress bar on standard error, shown by the first process for work that takes a while."""
    return tqdm(
        desc=description, total=total, unit=unit, initial=initial, delay=1, disable=rank() > 0
    )
