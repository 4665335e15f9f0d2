"""Convolutions and matrix products."""

import itertools
import struct

import numpy as np
import pytest

from support.compare import check_model
from support.tflite_models import Model, check, const, fed, floats, integers, result, single, weights

each_padding = pytest.mark.parametrize("padding", ["SAME", "VALID"])
each_activation = pytest.mark.parametrize("activation", ["RELU", "RELU_N1_TO_1", "RELU6"])
each_window = pytest.mark.parametrize(
    ("taps", "strides", "dilations"),
    [
        ((1, 1), (1, 1), (1, 1)),
        ((1, 1), (2, 3), (1, 1)),
        ((3, 3), (1, 1), (1, 1)),
        ((3, 3), (2, 2), (1, 1)),
        ((5, 5), (1, 1), (1, 1)),
        ((2, 4), (3, 2), (1, 1)),
        ((3, 2), (1, 1), (2, 3)),
        ((3, 3), (2, 1), (3, 2)),
    ],
    ids=str,
)


@each_padding
@each_window
def test_conv_2d(padding, taps, strides, dilations):
    operands = floats(2, 11, 10, 5), weights(7, *taps, 5), weights(7)
    check("CONV_2D", *operands, padding=padding, strides=strides, dilations=dilations)


@pytest.mark.parametrize(("groups", "depth", "filters"), [(2, 3, 10), (3, 2, 3), (6, 1, 6), (6, 1, 12)])
def test_grouped_conv_2d(groups, depth, filters):
    check("CONV_2D", floats(1, 6, 5, groups * depth), weights(filters, 3, 2, depth), weights(filters), strides=(1, 2))


@each_padding
@each_window
@pytest.mark.parametrize("multiplier", [1, 3])
def test_depthwise_conv_2d(padding, taps, strides, dilations, multiplier):
    operands = floats(2, 11, 10, 9), weights(1, *taps, 9 * multiplier), weights(9 * multiplier)
    options = {"padding": padding, "strides": strides, "dilations": dilations, "depth_multiplier": multiplier}
    check("DEPTHWISE_CONV_2D", *operands, **options)


def test_shapes_overrule_the_depth_multiplier():
    check("DEPTHWISE_CONV_2D", floats(1, 5, 5, 3), weights(1, 3, 3, 6), weights(6), depth_multiplier=5)


def test_window_larger_than_the_image():
    check("CONV_2D", floats(1, 2, 1, 3), weights(4, 5, 5, 3), weights(4))
    check("DEPTHWISE_CONV_2D", floats(1, 2, 1, 3), weights(1, 5, 5, 3), weights(3), dilations=(2, 2))


@each_padding
@pytest.mark.parametrize(
    ("strides", "dilations"), [((1, 2, 3), (1, 1, 1)), ((2, 1, 1), (3, 2, 1)), ((1, 1, 2), (1, 1, 2))]
)
def test_conv_3d(padding, strides, dilations):
    operands = floats(2, 5, 6, 7, 3), weights(2, 3, 2, 3, 4), weights(4)
    check("CONV_3D", *operands, padding=padding, strides=strides, dilations=dilations)


def forward_size(size, taps, stride, padding, dilation=1):
    return (size - 1 - (0 if padding == "SAME" else (taps - 1) * dilation)) // stride + 1


@each_padding
@pytest.mark.parametrize("size", [(8, 9), (9, 7), (10, 11)], ids=str)
@pytest.mark.parametrize(("taps", "strides"), [((3, 3), (1, 1)), ((3, 4), (2, 2)), ((2, 2), (2, 2)), ((5, 1), (2, 3))])
def test_transpose_conv(padding, size, taps, strides):
    x = floats(2, *(forward_size(*axis, padding) for axis in zip(size, taps, strides, strict=True)), 3)
    for shape in (const([2, *size, 5]), fed([2, *size, 5])):
        check(
            "TRANSPOSE_CONV",
            shape,
            weights(5, *taps, 3),
            x,
            weights(5),
            out=np.float32,
            padding=padding,
            strides=strides,
        )


@each_padding
@pytest.mark.parametrize("size", [(5, 6), (12, 13)], ids=str)
def test_transpose_conv_to_a_size_that_no_convolution_starts_from(padding, size):
    operands = [1, *size, 2], weights(2, 5, 4, 3), floats(1, 4, 4, 3)
    check("TRANSPOSE_CONV", *operands, out=np.float32, padding=padding, strides=(2, 2))


@each_padding
@pytest.mark.parametrize(("strides", "dilations"), [((1, 2, 3), (1, 1, 1)), ((2, 1, 2), (3, 2, 2))])
def test_conv_3d_transpose(padding, strides, dilations):
    size, taps = (6, 7, 8), (2, 3, 2)
    x = floats(2, *map(forward_size, size, taps, strides, [padding] * 3, dilations), 3)
    operands = [2, *size, 4], weights(*taps, 4, 3), x, weights(4)
    check("CONV_3D_TRANSPOSE", *operands, out=np.float32, padding=padding, strides=strides, dilations=dilations)


def mediapipe_transposed_conv(x, kernel, bias, same, strides):
    """The interpreter lacks this operator, so here is its definition: scatter each pixel, then trim the margins."""
    (batch, *size, _), (filters, *taps, _) = x.shape, kernel.shape
    size, taps, strides = np.array(size), np.array(taps), np.array(strides)
    full = np.zeros((batch, *((size - 1) * strides + taps), filters))
    for pixel in np.ndindex(*size):
        top, left = pixel * strides
        full[:, top : top + taps[0], left : left + taps[1]] += np.einsum("nc,ohwc->nhwo", x[:, *pixel], kernel)
    margin = np.maximum(taps - (size - 1) % strides - 1, 0) * same
    (top, left), (bottom, right) = margin // 2, full.shape[1:3] - (margin - margin // 2)
    return (full[:, top:bottom, left:right] + bias).astype(np.float32)


@pytest.mark.parametrize("same", [True, False])
@pytest.mark.parametrize(("taps", "strides"), [((2, 2), (2, 2)), ((3, 4), (2, 3)), ((1, 3), (2, 1))])
def test_mediapipe_transposed_conv(same, taps, strides):
    x, kernel, bias = floats(2, 4, 5, 3), floats(2, *taps, 3), floats(2)
    options = struct.pack("<3i", 1 if same else 2, strides[1], strides[0])
    model = single("Convolution2DTransposeBias", x, const(kernel), const(bias), custom_options=options)
    check_model(bytes(model), [x], [mediapipe_transposed_conv(x, kernel, bias, same, strides)])


@pytest.mark.parametrize(
    ("shape", "keep"),
    [((1, 19), False), ((7, 19), False), ((19,), False), ((2, 3, 19), False), ((19, 2), False), ((2, 38), False)]
    + [(shape, True) for shape in [(19,), (7, 19), (2, 3, 19), (2, 1, 3, 19)]],
    ids=str,
)
def test_fully_connected(shape, keep):
    check("FULLY_CONNECTED", floats(*shape), weights(21, 19), weights(21), keep_num_dims=keep)


def test_bias_of_another_shape():
    check("FULLY_CONNECTED", floats(2, 5), weights(3, 5), weights(1, 3))
    check("CONV_2D", floats(1, 3, 3, 2), weights(3, 1, 1, 2), weights(1, 1, 1, 3))


@pytest.mark.parametrize(("adj_x", "adj_y"), list(itertools.product([False, True], repeat=2)))
@pytest.mark.parametrize(("a", "b"), [((), ()), ((3,), (3,)), ((2, 3), ()), ((), (2,)), ((2, 1), (3,))], ids=str)
def test_batch_matmul(a, b, adj_x, adj_y):
    x, y = floats(*a, *((7, 5) if adj_x else (5, 7))), floats(*b, *((9, 7) if adj_y else (7, 9)))
    for second in (y, const(y)):
        check("BATCH_MATMUL", x, second, adj_x=adj_x, adj_y=adj_y)


def test_batch_matmul_of_five_axes():
    # TFLite's answer is garbage when it has to transpose these.
    x, y = floats(2, 1, 3, 7, 5), floats(4, 1, 7, 9)
    check_model(bytes(single("BATCH_MATMUL", x, y, adj_x=True)), [x, y], [x.swapaxes(-1, -2) @ y])


# Each takes a bias of 4 next.
WITH_WEIGHTS = {
    "CONV_2D": lambda given: (floats(1, 5, 6, 3), given(4, 3, 3, 3)),
    "CONV_3D": lambda given: (floats(1, 3, 4, 5, 3), given(2, 2, 3, 3, 4)),
    "CONV_3D_TRANSPOSE": lambda given: ([1, 3, 4, 5, 4], given(2, 2, 3, 4, 3), floats(1, 3, 4, 5, 3)),
    "DEPTHWISE_CONV_2D": lambda given: (floats(1, 5, 6, 4), given(1, 3, 3, 4)),
    "FULLY_CONNECTED": lambda given: (floats(9, 33), given(4, 33)),
    "TRANSPOSE_CONV": lambda given: ([1, 5, 6, 4], given(4, 3, 3, 3), floats(1, 5, 6, 3)),
}
each_operator = pytest.mark.parametrize("operator", WITH_WEIGHTS)


@each_operator
@each_activation
def test_fused_activation(operator, activation):
    check(operator, *WITH_WEIGHTS[operator](weights), weights(4), out=np.float32, activation=activation)


@each_operator
@pytest.mark.parametrize("rest", [[], [None]], ids=["shorter list", "index -1"])
def test_absent_bias_is_zero(operator, rest):
    # Some of TFLite's kernels insist on a bias.
    operands = WITH_WEIGHTS[operator](weights)
    with_zeros = single(operator, *operands, [0.0] * 4, out=np.float32)
    single(operator, *operands, *rest, out=np.float32).check_like(with_zeros)


@each_operator
def test_weights_and_bias_as_inputs(operator):
    check(operator, *WITH_WEIGHTS[operator](floats), floats(4), out=np.float32)


@each_operator
def test_float16_weights(operator):
    model = Model()

    def widened(*shape):
        return model.op("DEQUANTIZE", weights(*shape, dtype=np.float16), out=np.float32)

    model.op(operator, *WITH_WEIGHTS[operator](widened), widened(4), out=np.float32)
    model.check()


def test_transpose_conv_with_a_declared_bias_type():
    x = fed(integers(1, 3, 3, 2, low=-999, high=999, dtype=np.int16), scale=0.01)
    taps = const(integers(2, 2, 2, 2, dtype=np.int8), scale=[0.1, 0.2])
    bias, out = const(integers(2), scale=[0.001, 0.002]), result(np.int16, scale=0.02)
    check("TRANSPOSE_CONV", [1, 4, 4, 2], taps, x, bias, out=out, padding="VALID", quantized_bias_type="INT32")
