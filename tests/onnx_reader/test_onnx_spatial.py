"""Convolutions, matrix products, pooling, normalisations and resizing, against ONNX Runtime."""

import numpy as np
import pytest

from support.onnx_models import Weight, check_node, floats, ints, random

IMAGE_SIZES = {1: (11,), 2: (9, 8), 3: (7, 6, 8)}
TAPS = (3, 2, 3)


def windows(rank):
    """Attributes that convolution and pooling share, by a name for the test."""
    return {
        "plain": {},
        "strided": {"strides": [2, 3, 1][:rank]},
        "padded": {"pads": [2, 0, 1][:rank] + [1, 1, 2][:rank]},
        "dilated": {"dilations": [2, 3, 1][:rank], "pads": [1] * 2 * rank, "strides": [2] * rank},
        "valid": {"auto_pad": "VALID", "strides": [2] * rank},
        "same_upper": {"auto_pad": "SAME_UPPER", "strides": [2, 1, 2][:rank]},
        "same_lower": {"auto_pad": "SAME_LOWER", "strides": [2, 1, 2][:rank]},
    }


every_rank = pytest.mark.parametrize("rank", IMAGE_SIZES)
every_window = pytest.mark.parametrize("window", windows(1))


@every_rank
@every_window
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_conv(rank, window, groups):
    weights = Weight(random(12, 6 // groups, *TAPS[:rank]))
    x = random(2, 6, *IMAGE_SIZES[rank])
    check_node("Conv", x, weights, Weight(random(12)), group=groups, **windows(rank)[window])


@every_rank
@every_window
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_conv_transpose(rank, window, groups):
    weights = Weight(random(6, 12 // groups, *TAPS[:rank]))
    x = random(2, 6, *IMAGE_SIZES[rank])
    check_node("ConvTranspose", x, weights, Weight(random(12)), group=groups, **windows(rank)[window])


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
def test_convolution_with_fed_weights_and_no_bias(op_type):
    check_node(op_type, random(1, 4, 5, 6), random(4, 4, 3, 2), kernel_shape=[3, 2], opset=7)


@pytest.mark.parametrize(
    "attributes",
    [
        {"output_padding": [1, 0]},
        {"output_padding": [1, 2], "pads": [1, 0, 2, 1]},
        {"output_padding": [1, 1], "auto_pad": "SAME_UPPER"},
        {"output_shape": [8, 12]},
        {"output_shape": [8, 12], "auto_pad": "SAME_UPPER"},
        {"output_shape": [8, 12], "auto_pad": "SAME_LOWER"},
        {"output_shape": [10, 16]},
    ],
    ids=str,
)
def test_conv_transpose_output_size(attributes):
    check_node("ConvTranspose", random(1, 2, 4, 5), Weight(random(2, 3, 3, 3)), strides=[2, 3], **attributes)


@pytest.mark.parametrize("transposed", [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("addend_shape", [None, (), (1,), (5,), (1, 5), (3, 1), (3, 5)])
@pytest.mark.parametrize(("alpha", "beta"), [(1.0, 1.0), (1.0, 0.5), (-2.0, 3.0), (1.0, 0.0)])
def test_gemm(transposed, addend_shape, alpha, beta):
    a = random(4, 3) if transposed[0] else random(3, 4)
    b = random(5, 4) if transposed[1] else random(4, 5)
    addend = None if addend_shape is None else Weight(random(*addend_shape))
    check_node("Gemm", a, Weight(b), addend, transA=transposed[0], transB=transposed[1], alpha=alpha, beta=beta)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("left", [(4,), (3, 4), (2, 1, 3, 4)])
@pytest.mark.parametrize("right", [(4,), (4, 5), (6, 4, 5)])
def test_matmul(left, right, dtype):
    check_node("MatMul", random(*left, dtype=dtype), random(*right, dtype=dtype, seed=1))


@every_rank
@every_window
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    ("op_type", "attributes"), [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1})]
)
def test_pool(op_type, attributes, rank, window, ceil_mode):
    x = random(2, 3, *IMAGE_SIZES[rank])
    check_node(op_type, x, kernel_shape=TAPS[:rank], ceil_mode=ceil_mode, **attributes, **windows(rank)[window])


@pytest.mark.parametrize("p", [1, 2, 3])
def test_lp_pool(p):
    check_node("LpPool", random(2, 3, 9, 8), kernel_shape=[3, 2], p=p, **windows(2)["dilated"])
    check_node("GlobalLpPool", random(2, 3, 9, 8), p=p)


@every_rank
@pytest.mark.parametrize("op_type", ["GlobalAveragePool", "GlobalMaxPool"])
def test_global_pool(op_type, rank):
    check_node(op_type, random(2, 3, *IMAGE_SIZES[rank]))


def statistics(*shape, dtype=np.float32):
    scale, bias, mean, spread = (random(*shape, dtype=dtype, seed=seed) for seed in range(4))
    return [Weight(array) for array in (scale, bias, mean, np.abs(spread))]


@pytest.mark.parametrize("opset", [7, 9, 15])
@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 4), (2, 3, 4, 5), (2, 3, 4, 5, 2)])
def test_batch_normalization(shape, opset):
    check_node("BatchNormalization", random(*shape), *statistics(3), epsilon=0.01, momentum=0.5, opset=opset)


def test_batch_normalization_of_a_vector():
    check_node("BatchNormalization", random(5), *statistics(1))


def test_batch_normalization_per_activation():
    check_node("BatchNormalization", random(2, 3, 4, 5), *statistics(3, 4, 5), spatial=0, opset=7)


def test_batch_normalization_of_float16():
    x = random(2, 3, 4, 5, dtype=np.float16)
    check_node("BatchNormalization", x, *statistics(3, dtype=np.float16), tolerance=2**-10)


@every_rank
def test_instance_normalization(rank):
    check_node("InstanceNormalization", 3 + random(2, 3, *IMAGE_SIZES[rank]), *statistics(3)[:2], epsilon=0.1)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("axis", [0, -1])
def test_lp_normalization(p, axis):
    x = random(3, 4)
    x[0] = x[:, 0] = 0
    check_node("LpNormalization", x, p=p, axis=axis)


@pytest.mark.parametrize("attributes", [{"size": 5}, {"size": 3, "alpha": 0.5, "beta": 0.6, "bias": 2.0}], ids=str)
def test_lrn(attributes):
    check_node("LRN", 9 * random(2, 7, 3, 4), **attributes)


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("axis", [None, 0, 1, -2, 3])
def test_softmax_family(op_type, opset, axis):
    check_node(op_type, 3 * random(2, 3, 4, 5), opset=opset, axis=axis)


@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
@pytest.mark.parametrize("rounding", [None, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
def test_resize(coordinates, rounding):
    mode = {"mode": "nearest", "nearest_mode": rounding} if rounding else {"mode": "linear"}
    x = random(2, 3, 6, 8)
    for scales in [(2, 2), (0.5, 1.7), (1, 0.3)]:
        check_node("Resize", x, None, floats(1, 1, *scales), coordinate_transformation_mode=coordinates, **mode)
    for sizes in [(12, 4), (1, 13)]:
        check_node("Resize", x, None, None, ints(2, 3, *sizes), coordinate_transformation_mode=coordinates, **mode)


def test_resize_operand_forms():
    x = random(1, 2, 3, 4)
    check_node("Resize", x, floats(), floats(), ints(1, 2, 5, 7), opset=11)
    check_node(
        "Resize", x, floats(), floats(1, 1, 2, 3), opset=11, coordinate_transformation_mode="tf_half_pixel_for_nn"
    )
    check_node("Resize", x, None, np.array([1, 1, 2, 1.5], np.float32), mode="linear")
    check_node("Resize", x, None, None, np.array([1, 2, 6, 6]), mode="linear")
    check_node("Resize", x, None, None, ints(9, 5), axes=[-1, 2])
    check_node("Resize", x, None, floats(2, 3, 1, 1))
    check_node("Resize", random(3, 4), None, floats(2, 1.5), mode="linear")
    check_node("Resize", random(1, 2, 3, 4, 2), None, floats(1, 1, 2, 1.5, 3), mode="linear")


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_before_opset_11(mode):
    x = random(1, 2, 5, 7)
    check_node("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7)
    check_node("Upsample", x, floats(1, 1, 2.5, 3), mode=mode, opset=9)
    check_node("Resize", x, floats(1, 1, 0.6, 1.5), mode=mode, opset=10)
    check_node("Resize", x, np.array([1, 1, 1.7, 0.4], np.float32), mode=mode, opset=10)
