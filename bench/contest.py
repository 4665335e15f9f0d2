"""One model on every engine: convert, start, check, then time in interleaved rounds."""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from bench.checking import is_exact, judge, relative_error
from bench.engines import ENGINES, HOME, TERCEL, Job, tensor_names, version
from bench.suite import Case, Entry, Group
from bench.timing import Start, start_then_time
from bench.worker import Worker, WorkerError, isolated

PERCENTILE = 10
FEWEST_ROUNDS = 3


@dataclass
class Result:
    """An engine that ran but gave a wrong result has both figures and a failure."""

    failure: str | None = None
    distance: str = ""
    ms: float | None = None
    load_ms: float | None = None
    peak_mb: float | None = None


@dataclass
class Contest:
    entry: Entry
    threads: int
    home: str
    results: dict[str, Result] = field(default_factory=dict)
    logit_error: float | None = None  # Tercel against the home runtime, before the softmax.


def converted_job(name: str, job: Job, cache: Path, options: tuple[str, ...] = ()) -> Job:
    """The job in the engine's own format. The cache follows the engine's version and the model's date."""
    engine = ENGINES[name]
    if engine.convert is None or HOME[job.model.suffix] == name:
        return job
    source = f"{job.model.parent.name}-{job.model.stem}-{job.model.stat().st_mtime_ns}"
    folder = cache / f"{name}-{version(name)}" / "".join([source, *options])
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft", engine.converted_name)
            draft.parent.mkdir()
            try:
                isolated(engine.convert, job, draft, *options)
            except WorkerError as error:
                raise WorkerError(f"converter: {error}") from None
            if not draft.exists():
                raise WorkerError("converter wrote no model")
            draft.parent.rename(folder)
    return replace(job, model=folder / engine.converted_name)


def _logit_error(job: Job, logits: Path, home: str) -> float:
    inputs, outputs = isolated(tensor_names, logits)
    job = replace(job, model=logits, input_names=inputs, output_names=outputs)
    with Worker(start_then_time, TERCEL, job) as ours, Worker(start_then_time, home, job) as theirs:
        return relative_error(ours.next().outputs[0], theirs.next().outputs[0])


def interleave(workers: dict[str, Worker], results: dict[str, Result], seconds: float) -> None:
    """A machine's speed drifts, so the engines take turns, and a low percentile stands for the undisturbed time."""
    samples: dict[str, list[float]] = {name: [] for name in workers}
    end, rounds = time.perf_counter() + seconds * len(workers), 0
    while samples and (rounds < FEWEST_ROUNDS or time.perf_counter() < end):
        for name in list(samples):
            try:
                samples[name] += workers[name].next()
            except WorkerError as error:
                results[name] = Result(str(error))
                del samples[name]
        rounds += 1
    for name, times in samples.items():
        results[name].ms = float(np.percentile(times, PERCENTILE))


def _hold(case: Case, job: Job, names: list[str], seconds: float, cache: Path) -> Contest:
    contest = Contest(case.entry, job.threads, HOME[case.model.suffix])
    reference, running = case.recorded if case.must_be_exact else None, {}
    with ExitStack() as stack:
        for name in dict.fromkeys([contest.home, *names]):
            if case.model.suffix not in ENGINES[name].formats:
                continue
            try:
                worker = stack.enter_context(Worker(start_then_time, name, converted_job(name, job, cache)))
                start: Start = worker.next()
            except WorkerError as error:
                reference = reference or case.recorded
                if reference is None:
                    raise RuntimeError(f"{case.model}: no reference, as {name} failed: {error}") from None
                contest.results[name] = Result(str(error))
                continue
            reference = reference or start.outputs
            verdict = judge(start.outputs, reference, case.entry.task, quantized=case.entry.is_quantized)
            fault = verdict.fault
            if name == TERCEL and case.must_be_exact and not fault and not is_exact(start.outputs, reference):
                fault = f"not exact ({verdict.distance})"
            contest.results[name] = Result(fault, verdict.distance, load_ms=start.load_ms, peak_mb=start.peak_mb)
            running[name] = worker
        interleave(running, contest.results, seconds)
    if case.logits and TERCEL in running:
        try:
            contest.logit_error = _logit_error(job, case.logits, contest.home)
        except WorkerError as error:
            contest.results[TERCEL] = Result(f"without the softmax: {error}")
    return contest


def hold_contests(case: Case, names: list[str], thread_counts: list[int], seconds: float, cache: Path) -> list[Contest]:
    """One contest for each thread count. The home runtime always takes part."""
    inputs, outputs = isolated(tensor_names, case.model)
    sequence = case.entry.group is Group.SEQUENCES
    jobs = [Job(case.model, case.inputs, threads, inputs, outputs, sequence) for threads in thread_counts]
    return [_hold(case, job, names, seconds, cache) for job in jobs]
