"""ONNX's node tests as a corpus: each is converted, and run in the target's own runtime."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import tercel
from support.compare import assert_close
from support.home_runtimes import run_at_home
from support.node_cases import generate_cases, is_in_scope, is_random, to_array

# They ask for more precision than a runtime's float32 has, or for -inf as the maximum of nothing.
BEYOND_THE_RUNTIMES = re.compile(r"small_loss|small_log_probability|near_negative_one|reduce_m(ax|in)_empty_set$")
# The operators that each format must refuse. The others may only be refused for what `LIMITS` names.
LACKING = {
    ".onnx": {"BitCast", "BitShift", "CumProd", "DequantizePacked", "LogCumSumExp"},
    ".tflite": {"BitCast", "BitShift", "CumProd", "DequantizePacked", "LogCumSumExp", "BitwiseAnd", "BitwiseOr"}
    | {"Det", "Dropout", "RoiAlign", "Unique"},
}
LIMITS = re.compile(r"uint64|only a run decides|Fourier transform of \?|scatter_nd (mul|min|max)")


def with_constant_operands(model, inputs):
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    for port, array in zip(copy.graph.input[1:], inputs[1:], strict=True):
        copy.graph.initializer.append(numpy_helper.from_array(array, port.name))
    del copy.graph.input[1:]
    return copy, inputs[:1]


@pytest.fixture(scope="module")
def trials():
    found = []
    for case in generate_cases():
        if not is_in_scope(case.model) or is_random(case) or "expanded" in case.name:
            continue
        inputs, outputs = ([np.asarray(to_array(x)) for x in arrays] for arrays in case.data_sets[0])
        if BEYOND_THE_RUNTIMES.search(case.name) or any(x.dtype.name == "bfloat16" for x in inputs + outputs):
            continue
        found.append((case.name, case.model, inputs))
        if len(inputs) > 1:
            found.append((f"{case.name} with constants", *with_constant_operands(case.model, inputs)))
    return found


def fault_of(model, inputs, source, target):
    """Tercel's answer for the source stands in for the case's: other tests hold the two together."""
    source.write_bytes(model.SerializeToString())
    expected = list(tercel.Session(tercel.load(source)).run(inputs).values())
    tolerance = 5e-3 if any(x.dtype == np.float16 for x in inputs + expected) else 2e-5
    try:
        conversion = tercel.convert(source, target, inputs)
        if any("integer rounding differs" in note for note in conversion.notes):
            pairs = zip(run_at_home(target, inputs), expected, strict=True)
            return None if all(np.abs(a.astype(float) - b).max() <= 1 for a, b in pairs) else "more than a step off"
        if conversion.difference > tolerance:
            return None if any("is computed as" in note for note in conversion.notes) else f"differs: {conversion}"
        for actual, wanted in zip(run_at_home(target, inputs), expected, strict=True):
            assert_close(np.asarray(actual), wanted, tolerance)
    except Exception as error:
        is_refusal = isinstance(error, tercel.Error) and error.kind == "unsupported"
        is_named = any(f"{name} (" in str(error) for name in LACKING[target.suffix]) or LIMITS.search(str(error))
        return None if is_refusal and is_named else " ".join(str(error).split())[-300:]
    return None


def test_each_case_converts_or_is_refused_by_name(trials, tmp_path):
    assert len(trials) > 2000
    faults = []
    for suffix in LACKING:
        for name, model, inputs in trials:
            if fault := fault_of(model, inputs, tmp_path / "source.onnx", tmp_path / f"target{suffix}"):
                faults.append(f"{name} as {suffix}: {fault}")
    assert not faults, "\n".join(faults)
