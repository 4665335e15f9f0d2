"""Times what `tercel compile` makes against each model's home runtime, and prints a Markdown table.

The exit status is 1 if compiled code fails, isn't exact on an integer TFLite model, or strays from the home runtime.
"""

import argparse
import ctypes
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.checking import LOGIT_TOLERANCE, is_exact, relative_error
from bench.contest import Result, interleave
from bench.engines import ENGINES, HOME, Array, Engine, Job, Run, tensor_names
from bench.suite import SUITE, Case, DownloadError, open_case, select
from bench.timing import Start, start_then_time, time_engine
from bench.worker import Worker, WorkerError, isolated

MODELS = ("onnx/inception-v1", "tflite/mobilenet-v2", "tflite/mobilenet-v2-imagenet-uint8")
HEADER = (
    "| Model | Compiling, s | Compiled, ms | Naive, ms | Against naive | Home runtime | Its ms | Against it | Error |\n"
    "| --- | ---: | ---: | ---: | ---: | --- | ---: | ---: | ---: |"
)
ALIGNMENT = 64


def _aligned_zeros(size: int) -> Array:
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :]


def _load_folder(_: Any, job: Job) -> Run:
    manifest = json.loads((job.model / "tercel.json").read_text())
    function = ctypes.CDLL(str(job.model / f"build/lib{manifest['name']}.so"))[f"{manifest['name']}_run_arrays"]
    function.restype = ctypes.c_char_p
    outputs = [np.empty(port["shape"], port["dtype"]) for port in manifest["outputs"]]
    # Pointers of this kind keep their arrays alive.
    state, workspace = (_aligned_zeros(manifest[size]).ctypes for size in ("state_bytes", "workspace_bytes"))
    pointers = [np.ascontiguousarray(values).ctypes for values in job.inputs + outputs]

    def run() -> list[Array]:
        arrays = (ctypes.c_void_p * len(pointers))(*(pointer.data for pointer in pointers))
        if complaint := function(arrays, state, workspace, job.threads):
            raise RuntimeError(complaint.decode())
        return outputs

    return run


def _time_folder(job: Job) -> Iterator[Start | list[float]]:
    return time_engine(Engine("compiled", "", (), lambda: None, _load_folder), job)


def _compile(command: Path, job: Job, folder: Path, schedule: str) -> float:
    """Returns the seconds that it took."""
    inputs = folder.with_suffix(".npz")
    arrays: dict[str, Any] = {f"input_{index}": values for index, values in enumerate(job.inputs)}
    np.savez(inputs, **arrays)
    start = time.perf_counter()
    arguments: list[str | Path] = [command.resolve(), "compile", job.model, inputs, "--output", folder]
    done = subprocess.run([*arguments, "--schedule", schedule], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:].strip())
    return time.perf_counter() - start


def _error(case: Case, outputs: list[Array], home_outputs: list[Array]) -> str:
    if case.must_be_exact and case.recorded:
        if not is_exact(outputs, case.recorded):
            raise RuntimeError(f"{case.entry.name}: the compiled model is not exact")
        return "exact"
    error = max(relative_error(got, want) for got, want in zip(outputs, home_outputs, strict=True))
    if not case.entry.is_quantized and not error <= LOGIT_TOLERANCE:
        raise RuntimeError(f"{case.entry.name}: the compiled model is off by {error:.1e}, allowed {LOGIT_TOLERANCE}")
    return f"{error:.1e}"


def measure(case: Case, command: Path, threads: int, seconds: float, *, naive: bool) -> str:
    """A row of the table. A final softmax is left out where the suite has the model without, as it hides errors."""
    model = case.logits or case.model
    job, home = Job(model, case.inputs, threads, *isolated(tensor_names, model)), HOME[model.suffix]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        schedules = ["tuned", "naive"] if naive else ["tuned"]
        compiling = [_compile(command, job, scratch / schedule, schedule) for schedule in schedules]
        workers = {home: stack.enter_context(Worker(start_then_time, home, job))}
        home_outputs = workers[home].next().outputs
        errors = []
        for schedule in schedules:
            workers[schedule] = stack.enter_context(Worker(_time_folder, replace(job, model=scratch / schedule)))
            errors.append(_error(case, workers[schedule].next().outputs, home_outputs))
        results = {name: Result() for name in workers}
        interleave(workers, results, seconds)

    ms = {}
    for name, result in results.items():
        if result.ms is None:
            raise RuntimeError(f"{case.entry.name}, {name}: {result.failure}")
        ms[name] = result.ms

    def against(name: str) -> list[str]:
        return [f"{ms[name]:.4g}", f"{ms[name] / ms['tuned']:.2f}\N{MULTIPLICATION SIGN}"] if name in ms else ["", ""]

    ours = [case.entry.name, f"{compiling[0]:.0f}", f"{ms['tuned']:.4g}"]
    return f"| {' | '.join([*ours, *against('naive'), ENGINES[home].title, *against(home), errors[0]])} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.compiled", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", metavar="WORD", help=f"models whose name holds one; default: {', '.join(MODELS)}")
    add("--no-naive", action="store_true", help="leave out --schedule naive")
    add("--threads", type=int, default=1, metavar="N", help="default: 1")
    add("--seconds", type=float, default=2, help="of timing for each model and engine; default: 2")
    add("--tercel", type=Path, default=Path("build/tercel"), metavar="PROGRAM")
    add("--models", type=Path, default=Path("../shared/models"), metavar="DIR", help="a folder of recorded cases")
    add("--cache", type=Path, default=Path("build/bench-cache"), metavar="DIR", help="for the models that it makes")
    options = parser.parse_args()
    if options.threads < 1 or not 0 < options.seconds < float("inf"):
        parser.error("--threads and --seconds must be positive")
    try:
        entries = select(options.only) if options.only else [entry for entry in SUITE if entry.name in MODELS]
        print(HEADER, flush=True)
        for entry in entries:
            case = open_case(entry, options.models, options.cache.resolve())
            row = measure(case, options.tercel, options.threads, options.seconds, naive=not options.no_naive)
            print(row, flush=True)
    except (DownloadError, OSError, RuntimeError, ValueError, WorkerError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
