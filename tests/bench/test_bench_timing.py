from pathlib import Path

import pytest

from bench.engines import Engine, Job
from bench.timing import time_engine


def test_a_run_without_results_is_not_timed():
    silent = Engine("silent", "", (), lambda: None, lambda _module, _job: list)
    with pytest.raises(RuntimeError, match="gave no result"):
        next(time_engine(silent, Job(Path(), [])))
