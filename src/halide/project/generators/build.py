"""Compiles a model's generators to object files, on all cores."""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import halide as hl
from generators.pipeline import Pipeline
from generators.schedules import cpu, gpu, naive
from generators.tensor import Stage

Generator = Callable[[Pipeline], None]
Rules = Callable[[Stage, Sequence[Stage], hl.Target], None]
_generators: dict[str, Generator] = {}
_RUNTIME = "runtime"


def generator(function: Generator) -> Generator:
    _generators[function.__name__] = function
    return function


def _compile_pipeline(name: str, rules: Rules, path: str, symbol: str, target: hl.Target) -> None:
    pipeline = Pipeline()
    _generators[name](pipeline)
    rules(pipeline.result, pipeline.stages, target)
    target = target.with_feature(hl.TargetFeature.NoRuntime).with_feature(hl.TargetFeature.NoBoundsQuery)
    pipeline.result.func.compile_to_object(path, pipeline.inputs, symbol, target)


def _compile(name: str, options: argparse.Namespace) -> str:
    """Returns a line for the report of progress."""
    target, path, symbol = hl.Target(options.target), str(options.output / f"{name}.o"), f"{options.prefix}_{name}"
    if name == _RUNTIME:
        hl.compile_standalone_runtime(path, target)
    elif options.schedule == "naive":
        _compile_pipeline(name, naive.schedule, path, symbol, target)
    elif not target.has_gpu_feature():
        _compile_pipeline(name, cpu.schedule, path, symbol, target)
    else:
        try:
            _compile_pipeline(name, gpu.schedule, path, symbol, target)
        except hl.HalideError as refusal:
            # Devices lack some element types, for one.
            _compile_pipeline(name, cpu.schedule, path, symbol, target)
            return f"{name} runs on the CPU: {' '.join(str(refusal).split())[:200]}"
    return name


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="host")
    parser.add_argument("--schedule", choices=["tuned", "naive"], default="tuned")
    parser.add_argument("--prefix", default="model", help="of the pipelines' symbols")
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    if not hl.Target.validate_target_string(options.target):
        sys.exit(f"Halide has no target '{options.target}'")
    options.output.mkdir(parents=True, exist_ok=True)

    names = [_RUNTIME, *_generators]
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), multiprocessing.get_context("fork")) as pool:
        jobs = {pool.submit(_compile, name, options): name for name in names}
        for count, job in enumerate(as_completed(jobs), start=1):
            if failure := job.exception():
                pool.shutdown(cancel_futures=True)
                raise RuntimeError(f"the pipeline {jobs[job]} doesn't compile") from failure
            print(f"[{count}/{len(names)}] {job.result()}", flush=True)
