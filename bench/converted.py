"""The float models after MNN's converter: does Tercel agree with MNN, and run as fast as on the originals?"""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from bench.checking import Task, judge, relative_error
from bench.contest import Result, converted_job, interleave
from bench.engines import MNN, TERCEL, Job, tensor_names
from bench.suite import Case, Entry, Group
from bench.timing import start_then_time
from bench.worker import Worker, WorkerError, isolated

FORMS = {"plain": (), "--fp16": ("--fp16",), "--weightQuantBits 8": ("--weightQuantBits", "8")}
TOLERANCE = 3e-4  # Of the largest output. MNN's GELU and Winograd convolutions are rougher than Tercel's.
ORIGINAL = "original"


@dataclass(frozen=True)
class Conversion:
    """Tercel on one converted file, on one thread."""

    model: str
    form: str
    time: float | None = None  # Over its time on the original.
    error: float | None = None  # Against MNN on the same file.
    failure: str | None = None  # Tercel's.
    obstacle: str | None = None  # Why MNN gave no file, or no answer to compare with.


def is_converted(entry: Entry) -> bool:
    return entry.group in (Group.FLOAT_ONNX, Group.FLOAT_TFLITE) or bool(entry.hub)


def _start(stack: ExitStack, name: str, form: str, job: Job, cache: Path) -> tuple[Conversion, Worker | None]:
    """Converts, and compares the two engines' answers."""
    try:
        job = converted_job(MNN, job, cache, FORMS[form])
        with Worker(start_then_time, MNN, job) as peer:
            expected = peer.next().outputs
    except WorkerError as error:
        return Conversion(name, form, obstacle=str(error)), None
    try:
        worker = stack.enter_context(Worker(start_then_time, TERCEL, job))
        outputs = worker.next().outputs
    except WorkerError as error:
        return Conversion(name, form, failure=str(error)), None
    if fault := judge(outputs, expected, Task.VALUES, quantized=False).fault:
        return Conversion(name, form, failure=fault), None
    distance = max(relative_error(got, want) for got, want in zip(outputs, expected, strict=True))
    failure = None if distance <= TOLERANCE else f"off by {distance:.1e} from MNN, allowed {TOLERANCE}"
    return Conversion(name, form, error=distance, failure=failure), worker


def measure_conversions(case: Case, seconds: float, cache: Path) -> list[Conversion]:
    model = case.logits or case.model
    inputs, outputs = isolated(tensor_names, model)
    job = Job(model, case.inputs, 1, inputs, outputs, case.entry.group is Group.SEQUENCES)
    with ExitStack() as stack:
        started = {form: _start(stack, case.entry.name, form, job, cache) for form in FORMS}
        workers = {form: worker for form, (_, worker) in started.items() if worker}
        workers[ORIGINAL] = stack.enter_context(Worker(start_then_time, TERCEL, job))
        workers[ORIGINAL].next()
        results = {name: Result() for name in (*FORMS, ORIGINAL)}
        interleave(workers, results, seconds)
    original = results[ORIGINAL].ms
    return [
        replace(
            conversion,
            time=ms / original if (ms := results[form].ms) and original else None,
            failure=conversion.failure or results[form].failure,
        )
        for form, (conversion, _) in started.items()
    ]
