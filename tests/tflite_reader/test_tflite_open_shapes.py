"""Inputs with open dimensions, at several sizes through one session."""

import numpy as np
import pytest

import tercel
from support.compare import WAYS_TO_RUN, assert_close
from support.tflite_models import Model, Oracle, fed, floats, single, weights

SHAPES = [(1, 6, 6, 4), (3, 4, 10, 4), (2, 12, 2, 4), (1, 6, 6, 4)]


def image():
    return fed(floats(*SHAPES[0]), open_axes=(0, 1, 2))


def check_at_each_size(model):
    file = bytes(model)
    loaded = tercel.load(file)
    sessions = {way: tercel.Session(loaded, **options) for way, options in WAYS_TO_RUN.items()}
    for shape in SHAPES:
        inputs = [floats(*shape)]
        expected = Oracle(file).run(inputs)
        for way, session in sessions.items():
            for actual, wanted in zip(session.run(inputs).values(), expected, strict=True):
                assert_close(actual, wanted, label=f"{shape}, {way}")


TWO = [np.float32] * 2
OPERATORS = [
    ("ARG_MAX", [2], {"out": np.int32, "output_type": "INT32"}),
    ("AVERAGE_POOL_2D", [], {"filter": (3, 3), "strides": (2, 2)}),
    ("BATCH_MATMUL", [weights(4, 3)], {}),
    ("CONV_2D", [weights(6, 3, 3, 2), weights(6)], {"strides": (2, 3)}),
    ("CONV_2D", [weights(5, 3, 2, 4), weights(5)], {"padding": "VALID"}),
    ("DEPTH_TO_SPACE", [], {"block_size": 2}),
    ("DEPTHWISE_CONV_2D", [weights(1, 3, 3, 8), weights(8)], {"depth_multiplier": 2}),
    ("EXPAND_DIMS", [2], {}),
    ("FULLY_CONNECTED", [weights(3, 8), None], {}),
    ("FULLY_CONNECTED", [weights(3, 4), None], {"keep_num_dims": True}),
    ("GATHER", [[1, 0, 1]], {"axis": 2}),
    ("L2_NORMALIZATION", [], {}),
    ("MEAN", [[1, 2]], {}),
    ("MIRROR_PAD", [[[0, 0], [2, 1], [1, 1], [0, 0]]], {}),
    ("PACK", [], {"values_count": 1, "axis": 1}),
    ("PAD", [[[1, 0], [2, 1], [0, 0], [0, 3]]], {}),
    ("RESHAPE", [[2, -1, 4]], {}),
    ("RESIZE_BILINEAR", [[5, 7]], {"half_pixel_centers": True}),
    ("REVERSE_V2", [[1]], {}),
    ("SLICE", [[0, 1, 1, 0], [-1, 2, -1, 3]], {}),
    ("SOFTMAX", [], {"beta": 1.0}),
    ("SPACE_TO_BATCH_ND", [[2, 2], [[1, 1], [0, 2]]], {}),
    ("SPACE_TO_DEPTH", [], {"block_size": 2}),
    ("SPLIT_V", [[-1, 1], 1], {"out": TWO, "num_splits": 2}),
    ("STRIDED_SLICE", [[-1, 1, 0], [0, -1, 0], [1, 2, -1]], {"shrink_axis_mask": 1, "begin_mask": 4, "end_mask": 4}),
    ("TILE", [[2, 1, 3, 1]], {}),
    ("TRANSPOSE", [[2, 0, 3, 1]], {}),
    ("UNPACK", [], {"out": TWO * 2, "num": 4, "axis": 3}),
    ("ZEROS_LIKE", [], {}),
]


@pytest.mark.parametrize(("operator", "operands", "options"), OPERATORS, ids=[case[0] for case in OPERATORS])
def test_operator(operator, operands, options):
    check_at_each_size(single(operator, image(), *operands, **options))


def test_split():
    check_at_each_size(single("SPLIT", 2, image(), out=TWO, num_splits=2))


def sizes_of(model, x):
    shape = model.op("SHAPE", x, out=np.int32, out_type="INT32")
    return [model.op("STRIDED_SLICE", shape, [axis], [axis + 1], [1], shrink_axis_mask=1) for axis in range(3)]


def test_flattening_as_converters_write_it():
    model, x = Model(), image()
    batch, height, width = sizes_of(model, x)
    rows = model.op("RESHAPE", x, model.op("PACK", batch, model.op("MUL", height, width), 4, values_count=3))
    model.outputs = [model.op("FULLY_CONNECTED", rows, weights(3, 4), None, keep_num_dims=True)]
    loaded = tercel.load(bytes(model))
    assert loaded.inputs[0].shape == (None, None, None, 4)
    assert loaded.outputs[0].shape == (None, None, 3)
    check_at_each_size(model)


@pytest.mark.parametrize(("padding", "extra"), [("SAME", 0), ("VALID", 1)])
def test_upsampling_as_converters_write_it(padding, extra):
    model, x = Model(), image()
    batch, *size = sizes_of(model, x)
    size = [model.op("ADD", model.op("MUL", side, 2), extra) for side in size]
    shape = model.op("PACK", batch, *size, 3, values_count=4)
    learned = model.op("TRANSPOSE_CONV", shape, weights(3, 3, 3, 4), x, out=np.float32, padding=padding, strides=(2, 2))
    resized = model.op("RESIZE_NEAREST_NEIGHBOR", x, model.op("PACK", *size, values_count=2))
    model.op("CONCATENATION", learned, resized, axis=-1)
    check_at_each_size(model)


def test_dilation_as_converters_write_it():
    model = Model()
    x = model.op("SPACE_TO_BATCH_ND", image(), [2, 2], [[2, 2], [2, 2]])
    x = model.op("CONV_2D", x, weights(5, 3, 3, 4), weights(5), padding="VALID")
    model.op("BATCH_TO_SPACE_ND", x, [2, 2], [[0, 0], [0, 0]])
    check_at_each_size(model)


def test_session_outlives_a_size_that_does_not_fit():
    model = single("SPACE_TO_DEPTH", image(), block_size=2)
    session = tercel.Session(tercel.load(bytes(model)))
    with pytest.raises(tercel.Error, match="SPACE_TO_DEPTH #0") as caught:
        session.run([floats(1, 5, 6, 4)])
    assert caught.value.kind == "invalid_input"
    assert_close(session.run(model.samples)["t1"], Oracle(bytes(model)).run(model.samples)[0])
