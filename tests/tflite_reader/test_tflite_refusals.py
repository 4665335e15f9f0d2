"""Sound files that use what Tercel lacks."""

import re
from pathlib import Path

import numpy as np
import pytest

import tercel
from support.tflite_models import Model, fed, floats, integers, pack, schema, single, table, weights


def refusal(file):
    with pytest.raises(tercel.Error) as caught:
        tercel.load(bytes(file))
    assert caught.value.kind == "unsupported", caught.value
    return str(caught.value)


def test_all_are_listed_at_once():
    model = Model()
    x = model.op("STABLEHLO_TANH", floats(2, 3))
    x = model.op("FULLY_CONNECTED", x, weights(4, 3), None)
    x = model.op("Frobnicate", model.op("STABLEHLO_TANH", x))
    model.op("MUL", x, x, activation="SIGN_BIT")
    model.op("SKIP_GRAM", fed(np.uint8([0]), type="STRING"))
    assert refusal(model) == (
        "unsupported operators: Frobnicate, MUL with the fused activation SIGN_BIT, SKIP_GRAM, STABLEHLO_TANH (2 times)"
    )


def test_every_builtin_is_tested_or_refused_by_its_name():
    folder = Path(__file__).parents[1]
    tests = "".join(
        path.read_text() for path in [*folder.glob("*/test_tflite_*.py"), folder / "support/tflite_flow.py"]
    )
    for name in filter(str.isupper, vars(schema.BuiltinOperator)):
        # Any operator that is read objects to having no operands.
        with pytest.raises(tercel.Error) as caught:
            tercel.load(bytes(single(name, out=np.float32)))
        if str(caught.value) != f"unsupported operators: {name}":
            assert re.search(rf"\b{name}\b", str(caught.value))
            assert f'"{name}"' in tests, f"{name} is read, but has no test"


def test_operator_from_the_future():
    tables = single("ABS", floats(2)).tables()
    tables.operatorCodes[0].builtinCode = 9999
    assert refusal(pack(tables)) == "unsupported operators: builtin operator 9999"


def test_version_from_the_future():
    tables = single("ABS", floats(2)).tables()
    tables.version = 4
    assert "got version 4" in refusal(pack(tables))


@pytest.mark.parametrize(
    ("operand", "obstacle"),
    [
        (fed(integers(2, dtype=np.int8), scale=0.5, zero_point=3), "quantized"),
        (fed(floats(2), sparsity=table("SparsityParameters")), "sparse"),
        (fed(np.complex128([1j])), "COMPLEX128"),
    ],
)
def test_tensors(operand, obstacle):
    assert refusal(single("FLOOR", operand)) == f"unsupported operators: FLOOR on {obstacle} tensors"


def test_input_of_a_type_that_nothing_reads():
    model = single("ABS", floats(2))
    model.input(np.uint8([0]), type="STRING", name="words")
    assert refusal(model) == "the input 'words': STRING tensors are not supported"


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (single("SQUEEZE", fed(floats(1, 3), open_axes=[0])), "SQUEEZE with open dimensions and no list of axes"),
        (single("TANH", integers(3, dtype=np.int8)), "TANH with int8 tensors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_uses(model, reason):
    assert refusal(model) == f"unsupported operators: {reason}"
