import itertools
import os
import signal
import time

import pytest

from bench.worker import Worker, WorkerError, isolated


def test_worker_keeps_its_state_between_turns():
    with Worker(itertools.count, 5) as worker:
        assert [worker.next() for _ in range(3)] == [5, 6, 7]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ((int, "x"), "invalid literal"),
        ((os._exit, 3), "exit status 3"),
        ((signal.raise_signal, signal.SIGKILL), "SIGKILL"),
    ],
)
def test_failure_stays_in_the_worker(call, message):
    with pytest.raises(WorkerError, match=message):
        isolated(*call)


def test_hang_is_a_failure():
    with Worker(time.sleep, 600) as worker, pytest.raises(WorkerError, match="no answer"):
        worker.next(patience=0.01)
