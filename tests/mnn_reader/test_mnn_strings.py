"""MNN has no kernels for strings, so TensorFlow is the oracle."""

import numpy as np
import pytest

import tercel
from support.mnn_models import Net
from support.tensorflow_oracle import raw_op

REALS = np.float32([[0, -1.5, 3.14159274, 1e-7], [123456789, -3.4e38, np.inf, np.nan]])
INTEGERS = np.int32([0, -7, 42, -(2**31)])
WORDS = np.array([b"a", b"", b"ccc", b"dd", b"e", b"ff"] * 2).reshape(2, 2, 3)


def as_bytes(strings):
    strings = np.asarray(strings, "S")
    return strings.reshape(-1).view(np.uint8).reshape(*strings.shape, -1)


def as_string(net, x, fill="", **fields):
    return net.op("AsString", [x], "AsString", **({"precision": -1, "width": -1, "fillString": fill} | fields))


def words(net):
    return net.op("Const", [], "Blob", dims=WORDS.shape, dataType="DT_STRING", strings=WORDS.astype(str).ravel())


@pytest.mark.parametrize(
    ("x", "fields"),
    [
        (REALS, {}),
        (REALS, {"precision": 0}),
        (REALS, {"scientific": True}),
        (REALS, {"scientific": True, "precision": 2, "width": 12}),
        (REALS, {"shortest": True}),
        (REALS, {"shortest": True, "precision": 3}),
        *((x, {"width": 11, "fill": fill}) for x in (REALS, INTEGERS) for fill in "0-+ "),
        (INTEGERS, {}),
        (INTEGERS.astype(np.int8), {"width": 3}),
    ],
)
def test_as_string(x, fields):
    net = Net()
    net.check(as_string(net, net.input(x), **fields), expected=[as_bytes(*raw_op("AsString", input=x, **fields))])


def test_truth_values_are_words():
    net = Net()
    y = as_string(net, net.input(INTEGERS), T="DT_BOOL")
    net.check(y, expected=[as_bytes(*raw_op("AsString", input=INTEGERS != 0))])


@pytest.mark.parametrize("axes", [[-1], [0], [0, 2], [2, 0], [2, 1, 0], []])
@pytest.mark.parametrize(("keep", "separator"), [(False, ""), (True, ", ")])
def test_reduce_join(axes, keep, separator):
    net = Net()
    axes = np.int32(axes)
    y = net.op("ReduceJoin", [words(net), net.constant(axes)], "ReduceJoin", keepDims=keep, separator=separator)
    joined = raw_op("ReduceJoin", inputs=WORDS, reduction_indices=axes, keep_dims=keep, separator=separator)
    net.check(y, expected=[as_bytes(*joined)])


def test_joins_inputs_and_printed_numbers():
    net = Net()
    text = net.op("Input", [], "Input", dims=[3], dtype="DT_STRING", dformat="NHWC")
    net.inputs[net.names[text]] = as_bytes(WORDS[0, 0])
    sources = [text, net.op("Identity", [as_string(net, net.input(INTEGERS[:3]))])]
    joined = [net.op("ReduceJoin", [x, net.constant(np.int32(0))], "ReduceJoin", separator="|") for x in sources]
    net.check(*joined, expected=[as_bytes(b"a||ccc"), as_bytes(b"0|-7|42")])


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda net: net.op("Softmax", [words(net)], "Axis"), "Softmax with strings"),
        (lambda net: net.op("ReduceJoin", [words(net), net.constant(np.int32([1, -2]))], "ReduceJoin"), "repeat one"),
        (lambda net: net.op("Const", [], "Blob", dims=[2], dataType="DT_STRING", strings=["a"]), "expected strings"),
        (lambda net: as_string(net, net.input(REALS), "%n"), "AsString with the fill '%n'"),
        (lambda net: as_string(net, net.input(REALS), width=2**30), "a width or precision above 1024"),
        (lambda net: as_string(net, net.input(REALS), scientific=True, shortest=True), "both the scientific and"),
        (lambda net: as_string(net, net.input(INTEGERS), precision=2), "only floats have a precision"),
    ],
)
def test_refuses(make, complaint):
    net = Net()
    with pytest.raises(tercel.Error, match=complaint):
        tercel.load(net.build(make(net)))
