"""`tercel.load` and what a model tells about itself."""

import pickle
import re

import numpy as np
import pytest

import tercel
from support.tiny_models import DIGITS, UNSUPPORTED, A, B, difference, identity


@pytest.mark.parametrize(
    "source",
    [DIGITS, str(DIGITS), np.str_(DIGITS), *(kind(DIGITS.read_bytes()) for kind in (bytes, bytearray, memoryview))],
    ids=type,
)
def test_a_model_loads_from_a_path_or_from_bytes(source):
    model = tercel.load(source)
    assert model.format == "onnx"
    assert [(x.name, x.dtype, x.shape) for x in model.inputs] == [("image", np.float32, (1, 1, 28, 28))]
    assert [(y.name, y.dtype, y.shape) for y in model.outputs] == [("probabilities", np.float32, (1, 10))]
    assert model.operator_counts["Conv"] == 3


def test_the_bytes_are_copied():
    source = bytearray(difference())
    model = tercel.load(source)
    source[:] = bytes(len(source))
    np.testing.assert_array_equal(tercel.Session(model).run([A, B])["y"], A - B)


def test_open_dimensions_are_names_or_none():
    model = tercel.load(identity("uint8", ["batch", None, 3]))
    assert model.inputs[0].shape == ("batch", None, 3)
    assert "inputs=[TensorInfo(name='x', dtype=uint8, shape=('batch', None, 3))]" in repr(model)


def test_a_missing_file(tmp_path):
    path = tmp_path / "gone.onnx"
    with pytest.raises(tercel.Error) as raised:
        tercel.load(path)
    assert raised.value.kind == "invalid_model"
    assert str(raised.value) == f"{path}: can't open the file: No such file or directory"


@pytest.mark.parametrize("source", [b"", b"\xff\xfe not a model", DIGITS.read_bytes()[:1000]], ids=len)
def test_a_broken_model(source):
    with pytest.raises(tercel.Error) as raised:
        tercel.load(source)
    assert raised.value.kind == "invalid_model"


def test_an_error_keeps_its_kind_between_processes():
    with pytest.raises(tercel.Error, match="StringNormalizer") as raised:
        tercel.load(UNSUPPORTED)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.kind, str(copy)) == (tercel.Error, "unsupported", str(raised.value))


@pytest.mark.parametrize("source", [None, 3, [DIGITS]], ids=type)
def test_a_source_of_the_wrong_type(source):
    with pytest.raises(TypeError, match=r"expected str, bytes or os\.PathLike"):
        tercel.load(source)


def test_the_version():
    assert re.fullmatch(r"\d+\.\d+\.\d+", tercel.__version__)
