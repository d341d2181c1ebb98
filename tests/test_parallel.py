import threading

import torch
from hypothesis import given
from hypothesis import strategies as st

from iqagl_plugin.parallel import in_bursts


@given(st.lists(st.integers(0, 60), max_size=40), st.integers(1, 200))
def test_bursts_keep_the_order_and_the_budget_and_leave_no_thread_running(sizes, budget):
    made, workers, found = [], set(), []

    def make(size):
        made.append(size)
        workers.add(threading.current_thread())
        return torch.zeros(size, dtype=torch.uint8) if size else None

    for result in in_bursts(make, sizes, budget):
        assert not any(worker.is_alive() for worker in workers)
        assert sum(made) - sum(found) < budget + 4 * 60
        found.append(0 if result is None else len(result))
    assert found == sizes
