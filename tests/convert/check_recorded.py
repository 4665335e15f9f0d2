"""Converts each all-float recorded case to the other formats, and runs it there. The cases are not in the repository:

MODELS=folder python -m pytest tests/convert/check_recorded.py
"""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from circle_schema.v0_10.circle.Model import ModelT

import tercel
from support.compare import assert_close
from support.home_runtimes import run_at_home

QUANTIZED = {"hybrid", "int8", "uint8", "int16"}


# docs/convert.md says why.
BEYOND_ONERT = re.compile(
    r"resize-nearest|hyperlpr|yunet"  # No nearest-neighbour resizing.
    r"|ppocr|silero"  # No HARD_SWISH, no MIRROR_PAD.
    r"|gtcrn|depthwise-3x1|face-short-range|face-full-range|pose-landmark|mnist-lstm"  # Fewer forms of an operator.
    r"|detection"  # Not the custom operator as TFLite has it.
    r"|empty|plate-ocr"  # Its Python module takes no empty or uint8 input.
)


def float_cases(*suffixes):
    for path in sorted(Path(os.environ["MODELS"]).rglob("case.json")):
        case = json.loads(path.read_text())
        model = path.with_name(case["model"])
        for suffix in suffixes:
            if case["match"] == "close" and not QUANTIZED & set(case["tags"]) and suffix != model.suffix:
                yield pytest.param(model, case["tolerance"], suffix, id=f"{path.parent.name}{model.suffix}-{suffix}")


def arrays_in(path):
    with np.load(path) as archive:
        return [archive[name] for name in sorted(archive.files, key=lambda name: int(name.split("_")[1]))]


@pytest.mark.parametrize(("model", "tolerance", "suffix"), list(float_cases(".tflite", ".circle", ".onnx", ".mnn")))
def test_the_answer_survives(model, tolerance, suffix, tmp_path):
    inputs = arrays_in(model.with_name("input.npz"))
    target = tmp_path / f"converted{suffix}"
    tercel.convert(model, target)
    runs = [list(tercel.Session(tercel.load(target)).run(cast_for(target, inputs)).values())]
    if suffix == ".circle":
        assert len(ModelT.InitFromPackedBuf(target.read_bytes(), 0).subgraphs[0].outputs) == len(runs[0])
    if suffix != ".circle" or not BEYOND_ONERT.search(str(model)):
        runs.append(run_at_home(target, inputs))
    for outputs in runs:
        for actual, expected in zip(outputs, arrays_in(model.with_name("expected.npz")), strict=True):
            assert_close(actual.astype(expected.dtype), expected, tolerance)


def cast_for(path, inputs):
    return [x.astype(port.dtype) for x, port in zip(inputs, tercel.load(path).inputs, strict=True)]
