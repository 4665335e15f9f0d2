"""Runs programs that were written for other runtimes on those and on Tercel, with only the import replaced.

It prints a Markdown table of their times. The exit status is 1 if the results of one differ.
"""

import importlib
import importlib.util
import multiprocessing
import os
import statistics
import sys
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

TOLERANCE = 1e-3  # Of scores from 0 to 1, and of boxes as a share of their picture.
ROUNDS = 3
SECONDS = 1.0
PROJECT = Path(__file__).parents[1]

Answer = tuple[list[str], list[float]]
Work = Callable[[], Answer]


def _folder_of(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    assert spec is not None and spec.origin is not None, f"{package} is not installed"
    return Path(spec.origin).parent


def _rapidocr() -> Work:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    picture = Image.new("RGB", (900, 400), "white")
    lines = ["The quick brown fox", "jumps over 13 lazy dogs.", "Invoice No. 2041-B", "Total: 1,299.50 EUR"]
    ImageDraw.Draw(picture).multiline_text((30, 30), "\n".join(lines), "black", ImageFont.load_default(48), spacing=35)
    # With their paths, it has no reason to download the models that it ships.
    models = _folder_of("rapidocr") / "models"
    paths = {f"{step}.model_path": str(next(models.glob(f"*_{step.lower()}_*.onnx"))) for step in ("Det", "Cls", "Rec")}
    engine = RapidOCR(params={**paths, "Global.log_level": "error"})

    def read() -> Answer:
        found = engine(np.array(picture))
        return list(found.txts), [*found.scores, *(found.boxes.ravel() / picture.width)]

    return read


def _magika() -> Work:
    from magika import Magika

    names = ["README.md", "Makefile", "pyproject.toml", "CMakePresets.json", "cli/main.cc", "bench/suite.py", ".ci/run"]
    engine = Magika()

    def identify() -> Answer:
        results = engine.identify_paths([PROJECT / name for name in [*names, "examples/digits/digits.onnx"]])
        return [str(result.output.label) for result in results], [result.score for result in results]

    return identify


def _openwakeword() -> Work:
    from openwakeword.model import Model

    np.random.seed(0)  # noqa: NPY002 - It fills its history with noise from there.
    seconds = np.arange(5 * 16000) / 16000
    sound = (8000 * np.sin(2000 * seconds**2) * np.sin(9 * seconds)).astype(np.int16)
    engine = Model(inference_framework="tflite")

    def listen() -> Answer:
        frames = engine.predict_clip(sound)
        features = engine.preprocessor.feature_buffer
        scores = [float(score) for frame in frames for score in frame.values()]
        return list(frames[0]), [*scores, *(features.ravel() / np.abs(features).max())]

    return listen


PROGRAMS = {
    "rapidocr": (_rapidocr, "ONNX Runtime", "Four lines of text, 900×400"),  # noqa: RUF001
    "magika": (_magika, "ONNX Runtime", "Eight files"),
    "openwakeword": (_openwakeword, "LiteRT", "Five seconds of sound, six models"),
}


def _provide(name: str, module: str) -> None:
    sys.modules[name] = importlib.import_module(module)
    if "." in name:
        parent, child = name.split(".")
        sys.modules[parent] = types.ModuleType(parent)
        setattr(sys.modules[parent], child, sys.modules[name])


def _measure(program: str, on_tercel: bool) -> tuple[Answer, float, float]:
    """Returns the first answer, the seconds until then, and the median of those that later ones take."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    start = time.perf_counter()
    _provide("onnxruntime", "tercel.compat.onnxruntime" if on_tercel else "onnxruntime")
    if PROGRAMS[program][1] == "LiteRT":
        _provide("tflite_runtime.interpreter", "tercel.compat.tflite" if on_tercel else "ai_edge_litert.interpreter")
    work = PROGRAMS[program][0]()
    answer = work()
    marks = [time.perf_counter()]
    while marks[-1] < marks[0] + SECONDS or len(marks) < 4:
        work()
        marks.append(time.perf_counter())
    return answer, marks[0] - start, float(np.median(np.diff(marks)))


def main() -> int:
    print(
        "| Program | Work | Its runtime | First result there, s | On Tercel "
        "| Later ones there, ms | On Tercel | Error |"
    )
    print("| --- | --- | --- | ---: | ---: | ---: | ---: | ---: |")
    status = 0
    for program, (_, runtime, work) in PROGRAMS.items():
        rounds: list[list[Any]] = [[], []]
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            for on_tercel in [False, True] * ROUNDS:
                rounds[on_tercel].append(pool.apply(_measure, (program, on_tercel)))
        (words, numbers), (our_words, our_numbers) = (side[0][0] for side in rounds)
        error = np.abs(np.subtract(numbers, our_numbers)).max() if words == our_words else np.inf
        if not words or not error <= TOLERANCE:
            print(f"error: {program} gives {words}, and on Tercel {our_words}, off by {error}", file=sys.stderr)
            status = 1
        first, later = ([statistics.median(times[column] for times in side) for side in rounds] for column in (1, 2))
        cells = [*(f"{seconds:.2f}" for seconds in first), *(f"{1000 * seconds:.1f}" for seconds in later)]
        print(f"| {program} | {work} | {runtime} | {' | '.join(cells)} | {error:.0e} |", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
