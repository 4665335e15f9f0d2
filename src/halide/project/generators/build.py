"""Compiles a model's generators to object files, on all cores."""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import halide as hl

from generators.pipeline import Pipeline
from generators.schedules import cpu, naive

Generator = Callable[[Pipeline], None]
_generators: dict[str, Generator] = {}
_RUNTIME = "runtime"


def generator(function: Generator) -> Generator:
    _generators[function.__name__] = function
    return function


def _compile(name: str, options: argparse.Namespace) -> str:
    target, path = hl.Target(options.target), str(options.output / f"{name}.o")
    if name == _RUNTIME:
        hl.compile_standalone_runtime(path, target)
        return name
    pipeline = Pipeline()
    _generators[name](pipeline)
    rules = naive if options.schedule == "naive" else cpu
    rules.schedule(pipeline.result, pipeline.stages, target)
    target = target.with_feature(hl.TargetFeature.NoRuntime).with_feature(hl.TargetFeature.NoBoundsQuery)
    pipeline.result.func.compile_to_object(path, pipeline.inputs, f"{options.prefix}_{name}", target)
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
