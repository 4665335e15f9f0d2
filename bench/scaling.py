"""How Tercel's time on one thread grows with the size of the input."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from bench.checking import Task, judge
from bench.contest import Result, interleave
from bench.engines import TERCEL, Array, Job
from bench.suite import Case
from bench.timing import start_then_time
from bench.worker import Worker, WorkerError

BATCH = 10
BATCHED = (
    "onnx/yunet-dynamic",
    "tflite/mobilenet-v2",
    "tflite/mobilenet-v2-imagenet-uint8",
    "onnx/all-minilm-l6-v2",
    "onnx/ppocr-rec-lstm",
)
# Height and width for about ten times the area. YuNet takes multiples of 32.
LARGE_IMAGES = {"onnx/yunet-dynamic": (1024, 1024), "onnx/ppocr-rec-lstm": (32, 3200)}


@dataclass(frozen=True)
class Scaling:
    """Size and time are over those of the suite's input."""

    model: str
    change: str
    size: float
    time: float | None
    failure: str | None = None


def _batched(arrays: list[Array]) -> list[Array]:
    return [np.concatenate([values] * BATCH) for values in arrays]


def larger_inputs(case: Case) -> dict[str, list[Array]]:
    larger = {}
    if case.entry.name in BATCHED:
        larger[f"batch {BATCH}"] = _batched(case.inputs)
    if sides := LARGE_IMAGES.get(case.entry.name):
        (image,) = case.inputs
        (height, width), (old_height, old_width) = sides, image.shape[2:]
        margins = ((0, 0), (0, 0), (0, height - old_height), (0, width - old_width))
        larger[f"{old_height}x{old_width} to {height}x{width}"] = [np.pad(image, margins, "wrap")]
    return larger


def _measure(case: Case, change: str, inputs: list[Array], seconds: float) -> Scaling:
    size = inputs[0].size / case.inputs[0].size
    results, workers, outputs = {"small": Result(), "large": Result()}, {}, []
    with ExitStack() as stack:
        try:
            for name, arrays in zip(results, (case.inputs, inputs), strict=True):
                workers[name] = stack.enter_context(Worker(start_then_time, TERCEL, Job(case.model, arrays)))
                outputs.append(workers[name].next().outputs)
        except WorkerError as error:
            return Scaling(case.entry.name, change, size, None, str(error))
        interleave(workers, results, seconds)
    small, large = results.values()
    failure = small.failure or large.failure
    if not failure and len(inputs[0]) == BATCH:
        failure = judge(outputs[1], _batched(outputs[0]), Task.VALUES, quantized=False).fault
    time = large.ms / small.ms if large.ms and small.ms and not failure else None
    return Scaling(case.entry.name, change, size, time, failure)


def measure_scaling(case: Case, seconds: float) -> list[Scaling]:
    return [_measure(case, change, inputs, seconds) for change, inputs in larger_inputs(case).items()]
