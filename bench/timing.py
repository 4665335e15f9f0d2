"""What is measured inside an engine's fresh process: load time, peak memory, then rounds of warm calls."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.engines import ENGINES, Array, Engine, Job, Run

ROUND_SECONDS = 0.08
IDLE_PROBE_SECONDS = 0.01
IDLE_PROBES = 50


@dataclass(frozen=True)
class Start:
    outputs: list[Array]
    load_ms: float  # From opening the file to the first result. Importing the engine's module is not counted.
    peak_mb: float  # Above Python with NumPy, so the engine's own code is counted.


def memory_mb(field: str) -> float:
    # getrusage() would report the parent's peak, which a child inherits.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def wait_until_idle() -> None:
    """Pools spin for a while after a call, and would take cores from the engine that is timed next."""
    for _ in range(IDLE_PROBES):
        used = time.process_time()
        time.sleep(IDLE_PROBE_SECONDS)
        if time.process_time() - used < IDLE_PROBE_SECONDS / 10:
            return


def _time_round(run: Run) -> list[float]:
    """Milliseconds of each call: at least two, as the first finds cold caches and sleeping threads."""
    samples: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < end or len(samples) < 2:
        run()
        samples.append((time.perf_counter() - start) * 1000)
    return samples


def start_then_time(name: str, job: Job) -> Iterator[Start | list[float]]:
    return time_engine(ENGINES[name], job)


def time_engine(engine: Engine, job: Job) -> Iterator[Start | list[float]]:
    """Yields a `Start`, then one round's samples each time it is resumed."""
    baseline = memory_mb("VmRSS")
    module = engine.import_module()
    opened = time.perf_counter()
    run = engine.load(module, job)
    outputs = list(run())
    if not outputs:  # MNN only prints its errors, and a run that fails is quick.
        raise RuntimeError("gave no result")
    result: Start | list[float] = Start(outputs, (time.perf_counter() - opened) * 1000, memory_mb("VmHWM") - baseline)
    while True:
        if job.threads > 1:
            wait_until_idle()
        yield result
        result = _time_round(run)
