"""Truncated, corrupt and senseless files get one clear error."""

import re

import numpy as np
import pytest

import tercel
from support.compare import WAYS_TO_RUN, assert_close
from support.tflite_models import Model, Oracle, const, fed, floats, integers, pack, single, weights

F32 = np.float32


def network():
    model = Model()
    x = model.op("PAD", fed(floats(1, 4, 4, 2), name="image"), [[0, 0], [1, 1], [1, 1], [0, 0]])
    x = model.op("CONV_2D", x, weights(2, 2, 2, 2), weights(2), strides=(2, 2), activation="RELU")
    x = model.op("MAX_POOL_2D", model.op("RESIZE_BILINEAR", x, [4, 4]), filter=(2, 2))
    x = model.op("STRIDED_SLICE", model.op("TRANSPOSE", x, [0, 3, 1, 2]), [0, 1], [1, 2], [1, 1], shrink_axis_mask=2)
    x = model.op("CONCATENATION", *model.op("SPLIT", 1, x, out=[F32] * 2, num_splits=2), axis=2)
    model.op("FULLY_CONNECTED", model.op("MEAN", model.op("GATHER", x, [7, 0], axis=2), [1]), weights(3, 2), None)
    return model


def expect_invalid(file, message):
    with pytest.raises(tercel.Error, match=re.escape(message)) as caught:
        tercel.load(bytes(file))
    assert caught.value.kind == "invalid_model", caught.value


def test_truncation_at_every_length():
    model = network()
    file = bytes(model)
    [expected] = Oracle(file).run(model.samples)
    for length in range(len(file)):
        try:
            loaded = tercel.load(file[:length])
        except tercel.Error as error:
            assert error.kind == "invalid_model"
            assert length < 8 or "truncated" in str(error)
        else:
            assert not any(file[length:]), "only padding can be spared"
            assert_close(*tercel.Session(loaded).run(model.samples).values(), expected)


def answers(file, inputs):
    """Whether the file runs. Any failure but an Error, and any message of more than a line, fails the test."""
    try:
        model = tercel.load(file)
        for options in WAYS_TO_RUN.values():
            tercel.Session(model, **options).run(inputs)
    except tercel.Error as error:
        assert str(error).isprintable()
        return False
    return True


@pytest.mark.parametrize("seed", range(3))
def test_corruption_gives_an_answer_or_an_error(seed):
    rng, model = np.random.default_rng(seed), network()
    file, outcomes = bytes(model), set()
    for _ in range(1000):
        # Sizes stay small or become absurd: those in between are legal, and merely slow.
        words = np.frombuffer(file, np.int32).copy()
        for place in rng.integers(words.size, size=rng.integers(1, 4)):
            words[place] = rng.choice([0, 1, -1, 2, 7, -(2**31), words[place] ^ (1 << rng.integers(6))])
        outcomes.add(answers(words.tobytes(), model.samples))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("place", "field", "value", "message"),
    [
        ("model", "subgraphs", [], "it has no subgraph"),
        ("graph", "inputs", [3], "it refers to tensor 3, but has 3"),
        ("graph", "inputs", [], "tensor 0 'x': it is read before anything gives it a value"),
        ("graph", "inputs", [0, 0], "tensor 0 'x': it is given a value twice"),
        ("graph", "outputs", [-1], "it refers to tensor -1, but has 3"),
        ("graph", "outputs", [], "the model has no outputs"),
        ("op", "opcodeIndex", 1, "it refers to operator code 1, but has 1"),
        ("op", "inputs", [0, 99], "it refers to tensor 99, but has 3"),
        ("op", "inputs", [0, -2], "it refers to tensor -2, but has 3"),
        ("op", "inputs", [0, 2], "tensor 2 't2': it is read before anything gives it a value"),
        ("op", "outputs", [-1], "it refers to tensor -1, but has 3"),
        ("op", "outputs", [0], "tensor 0 'x': it is given a value twice"),
        ("op", "outputs", [1], "it is both a constant and a result"),
        ("op", "outputs", [], "ADD #0: it has no outputs"),
        ("op", "largeCustomOptionsOffset", 2**63, "at offset 9223372036854775808"),
        ("input", "shape", [2, -3], "tensor 0 'x': the shape [2,-3] has a negative size"),
        ("constant", "buffer", 2, "it refers to buffer 2, but has 2"),
        ("constant", "shape", [4], "tensor 1 't1': a constant of type float32[4] needs 16 bytes, but has 12"),
        ("constant", "shape", [1], "needs 4 bytes, but has 12"),
        ("constant", "shape", [-3], "negative size"),
        ("buffer", "data", [0] * 11, "needs 12 bytes, but has 11"),
        ("buffer", "offset", 10**6, "at offset 1000000, but ends at"),
    ],
)
def test_broken_structure(place, field, value, message):
    tables = single("ADD", fed(floats(2, 3), name="x"), weights(3)).tables()
    graph = tables.subgraphs[0]
    places = {"model": tables, "graph": graph, "op": graph.operators[0], "buffer": tables.buffers[1]}
    places |= {"input": graph.tensors[0], "constant": graph.tensors[1]}
    setattr(places[place], field, value)
    expect_invalid(pack(tables), message)


def test_buffer_whose_end_wraps_around():
    tables = single("ABS", weights(3)).tables()
    tables.buffers[1].offset, tables.buffers[1].size = 16, 2**64 - 4
    expect_invalid(pack(tables), "at offset 16, but ends at")


@pytest.mark.parametrize("shape", [[2**30] * 3, [1] * 13], ids=["elements", "axes"])
def test_tensor_beyond_the_limits(shape):
    with pytest.raises(tercel.Error, match="tensor 0 't0'") as caught:
        tercel.load(bytes(single("ABS", fed(floats(1), shape=shape))))
    assert caught.value.kind == "limit_exceeded"


IMAGE, MATRIX = floats(1, 4, 4, 3), floats(2, 3)
SENSELESS = [
    ("ABS", [MATRIX, MATRIX], {}, "expected at most 1 inputs, got 2"),
    ("ABS", [MATRIX], {"out": [F32, F32]}, "expected 1 outputs, got 2"),
    ("ABS", [MATRIX], {"out": np.int32}, "declared as int32, but the result is float32"),
    ("ADD", [MATRIX], {}, "input 1 is missing"),
    ("ADD", [MATRIX, None], {}, "input 1 is missing"),
    ("ADD", [MATRIX, 1], {}, "mix float32 and int32"),
    ("ADD", [MATRIX, floats(2)], {}, "[2,3] and [2] can't be broadcast"),
    ("ARG_MAX", [MATRIX, 2], {}, "axis 2 is out of range"),
    ("BATCH_MATMUL", [MATRIX, MATRIX], {}, "can't multiply matrices of shapes [2,3] and [2,3]"),
    ("BATCH_TO_SPACE_ND", [IMAGE, [2, 0], [[0, 0]] * 2], {}, "blocks of shape [2,0]"),
    ("BROADCAST_TO", [MATRIX, [2, 1]], {}, "can't broadcast [2,3] to [2,1]"),
    ("CONCATENATION", [MATRIX, floats(2, 4)], {}, "can't join the shapes [2,3] and [2,4]"),
    ("CONCATENATION", [MATRIX, None], {}, "input 1 is missing"),
    ("CONV_2D", [MATRIX, weights(2, 1, 1, 3)], {}, "expected 4 dimensions in input 0"),
    ("CONV_2D", [IMAGE, weights(2, 1, 1, 2)], {}, "the weights expect 2 input channels, got 3"),
    ("CONV_2D", [IMAGE, weights(2, 1, 1, 3), weights(3)], {}, "expected a bias of shape [2], got [3]"),
    ("CONV_2D", [IMAGE, weights(2, 1, 1, 3)], {"strides": (0, 1)}, "the strides [0,1] are out of range"),
    ("CONV_2D", [IMAGE, weights(2, 1, 1, 3)], {"dilations": (1, -1)}, "the dilations [1,-1] are out of range"),
    ("CONV_2D", [IMAGE, weights(2, 1, 1, 3)], {"padding": 2}, "there is no padding number 2"),
    ("CONV_2D", [IMAGE, weights(2, 5, 1, 3)], {"padding": "VALID"}, "a window of 5 doesn't fit"),
    ("Convolution2DTransposeBias", [IMAGE, weights(2, 1, 1, 3)], {"custom_options": b"1234"}, "12 bytes of options"),
    ("DEPTHWISE_CONV_2D", [IMAGE, weights(1, 1, 1, 4)], {}, "4 filters can't form 3 groups"),
    ("DEPTH_TO_SPACE", [IMAGE], {"block_size": 0}, "the block size is 0"),
    ("EXPAND_DIMS", [MATRIX, [0, 1]], {}, "expected one axis, got [0,1]"),
    ("FILL", [[2, -1], 1.0], {"out": F32}, "negative size"),
    ("FULLY_CONNECTED", [MATRIX, weights(2, 4)], {}, "[2,3]"),
    ("GATHER", [MATRIX, [0.0]], {}, "expected an integer as an index, got float32"),
    ("GATHER", [MATRIX, [-1]], {}, "an index is negative"),
    ("MAX_POOL_2D", [IMAGE], {"filter": (0, 2)}, "a window can't have 0 taps"),
    ("MIRROR_PAD", [MATRIX, [[0, 0]] * 2], {"mode": 2}, "there is no mode number 2"),
    ("MIRROR_PAD", [MATRIX, [[0, 0], [3, 0]]], {"mode": "REFLECT"}, "a margin is wider than what it mirrors"),
    ("MIRROR_PAD", [MATRIX, [[0, 3], [0, 0]]], {"mode": "SYMMETRIC"}, "a margin is wider than what it mirrors"),
    ("PACK", [MATRIX, MATRIX], {"values_count": 3}, "expected 3 inputs, got 2"),
    ("PAD", [MATRIX, [[1, 1]]], {}, "expected margins of shape [2,2], got [1,2]"),
    ("PAD", [MATRIX, [[0, 0], [-1, 0]]], {}, "a margin is negative"),
    ("RANGE", [0, 5, 0], {}, "the step is 0"),
    ("RESHAPE", [MATRIX, [4, -1]], {}, "can't reshape [2,3] to [4,-1]"),
    ("RESHAPE", [MATRIX, [-1, -1]], {}, "more than one -1"),
    ("RESIZE_BILINEAR", [IMAGE, [2, 2, 2]], {}, "expected 2 sizes"),
    ("SLICE", [MATRIX, [0, 2], [1, 2]], {}, "a slice of size [1,2] from [0,2] doesn't fit in the shape [2,3]"),
    ("SLICE", [MATRIX, [0.0, 0.0], [1, 1]], {}, "expected integers in input 1"),
    ("SPLIT", [1, MATRIX], {"out": [F32] * 2, "num_splits": 2}, "don't make up a size of 3"),
    ("SPLIT", [0, MATRIX], {"out": [F32] * 2, "num_splits": 2**30}, "expected 1073741824 outputs, got 2"),
    ("SPLIT_V", [MATRIX, [-1, -1], 1], {"out": [F32] * 2, "num_splits": 2}, "don't make up a size of 3"),
    ("SQUEEZE", [MATRIX], {"squeeze_dims": [1]}, "can't squeeze axis 1"),
    ("STRIDED_SLICE", [MATRIX, [0], [1], [0]], {}, "a step is 0"),
    ("STRIDED_SLICE", [MATRIX, [2], [3], [1]], {"shrink_axis_mask": 1}, "axis 0"),
    ("STRIDED_SLICE", [MATRIX, [-3], [3], [1]], {"shrink_axis_mask": 1}, "axis 0"),
    ("STRIDED_SLICE", [MATRIX, [0] * 3, [1] * 3, [1] * 3], {}, "too few dimensions for 3 subscripts"),
    ("TILE", [MATRIX, [2]], {}, "expected 2 repeat counts"),
    ("TILE", [MATRIX, [2, -1]], {}, "negative size"),
    ("TRANSPOSE", [MATRIX, [1, 1]], {}, "[1,1] is not an order of the axes"),
    ("TRANSPOSE_CONV", [[1, 4, 4, 5], weights(2, 1, 1, 3), IMAGE], {"out": F32}, "can't give a result of shape"),
    ("TRANSPOSE_CONV", [[2, 4, 4, 2], weights(2, 1, 1, 3), IMAGE], {"out": F32}, "can't give a result of shape"),
    ("UNPACK", [MATRIX], {"out": [F32] * 2, "num": 2, "axis": 1}, "don't make up a size of 3"),
]


@pytest.mark.parametrize(("operator", "operands", "options", "cause"), SENSELESS, ids=[case[0] for case in SENSELESS])
def test_senseless_operator(operator, operands, options, cause):
    model = single(operator, *operands, **options)
    expect_invalid(model, cause)
    expect_invalid(model, f"{operator} #0 't")


# The fault lies in an input, so only a run can find it.
SENSELESS_INPUTS = [
    ("BATCH_TO_SPACE_ND", [floats(4, 2, 2, 1), [2, 2], fed([[0, 0], [-1, 0]])], {}),
    ("BROADCAST_ARGS", [[2, 3], fed([4])], {}),
    ("BROADCAST_TO", [MATRIX, fed([2, 1])], {}),
    ("DIV", [integers(3), fed([1, 0, 1])], {}),
    ("EMBEDDING_LOOKUP", [fed([2]), const(MATRIX)], {"out": F32}),
    ("EMBEDDING_LOOKUP", [fed([-1]), const(MATRIX)], {"out": F32}),
    ("FILL", [fed([-2]), 1], {}),
    ("GATHER", [MATRIX, fed([0, 2])], {}),
    ("GATHER", [MATRIX, fed([-1])], {}),
    ("GATHER_ND", [MATRIX, fed([[1, 3]])], {}),
    ("GATHER_ND", [MATRIX, fed([[-1, 0]])], {}),
    ("MIRROR_PAD", [MATRIX, fed([[2, 0], [0, 0]])], {}),
    ("ONE_HOT", [[0, 1], fed(-1), 1, 0], {}),
    ("PAD", [MATRIX, fed([[0, 0], [-1, 0]])], {}),
    ("RESHAPE", [MATRIX, fed([5])], {}),
    ("SLICE", [MATRIX, [0, 1], fed([1, 3])], {}),
    ("SLICE", [MATRIX, fed([0, -2]), [1, 1]], {}),
    ("SLICE", [MATRIX, fed([0, 4]), [1, -1]], {}),
    ("SPLIT_V", [MATRIX, fed([-2, 5]), 1], {"out": [F32] * 2, "num_splits": 2}),
    ("SPLIT_V", [MATRIX, fed([2, 2]), 1], {"out": [F32] * 2, "num_splits": 2}),
    ("STRIDED_SLICE", [MATRIX, fed([2]), [3], [1]], {"shrink_axis_mask": 1}),
    ("STRIDED_SLICE", [MATRIX, fed([-3]), [3], [1]], {"shrink_axis_mask": 1}),
    ("TILE", [MATRIX, fed([1, -1])], {}),
]


@pytest.mark.parametrize(("operator", "operands", "options"), SENSELESS_INPUTS, ids=[c[0] for c in SENSELESS_INPUTS])
def test_senseless_input(operator, operands, options):
    model = single(operator, *operands, **options)
    for way in WAYS_TO_RUN.values():
        session = tercel.Session(tercel.load(bytes(model)), **way)
        with pytest.raises(tercel.Error, match=f"{operator} #0") as caught:
            session.run(model.samples)
        assert caught.value.kind == "invalid_input"


def test_error_names_the_file(tmp_path):
    path = tmp_path / "half.tflite"
    path.write_bytes(bytes(network())[:500])
    with pytest.raises(tercel.Error, match=re.escape(f"{path}: the TFLite file is truncated or corrupt")):
        tercel.load(path)
