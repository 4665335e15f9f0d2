import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.mnn_models import Net, convert, run_in_mnn
from support.onnx_models import Weight, onnxruntime, random, single_node

IMAGE = random(2, 6, 9, 8)


def convolve(net, kind, inputs, weights=None, filters=4, taps=(3, 2), **common):
    common |= {"outputCount": filters, "kernelY": taps[0], "kernelX": taps[1]}
    stored = {} if weights is None else {"weight": weights.ravel(), "bias": random(filters)}
    return net.op(kind, inputs, "Convolution2D", common=common, **stored)


WINDOWS = [
    {},
    {"padY": 2, "padX": 1, "relu": True},
    {"padY": 1, "padX": 1, "pads": [1, 0, 2, 1], "strideY": 2, "strideX": 3, "relu6": True},
    {"padMode": "SAME", "strideY": 2, "strideX": 2},
    {"padMode": "SAME", "dilateY": 2, "dilateX": 3},
    {"padMode": "VALID", "dilateY": 2, "strideX": 2},
    {"strideY": 3, "strideX": 2, "padY": 1, "outPads": [2, 1]},
]
KINDS = {
    "Convolution": ((4, 6, 3, 2), {"filters": 4, "inputCount": 6}),
    "ConvolutionDepthwise": ((6, 1, 3, 2), {"filters": 6, "group": 6}),
    "Deconvolution": ((6, 4, 3, 2), {"filters": 4, "inputCount": 6}),
    "DeconvolutionDepthwise": ((6, 1, 3, 2), {"filters": 6, "group": 6}),
}


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_windows(kind, window):
    shape, fields = KINDS[kind]
    net = Net()
    x = net.input(IMAGE, "NC4HW4", dims=[-1, 6, -1, -1])
    net.check(convolve(net, kind, [x], random(*shape), **fields, **window))


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_weights_as_inputs(kind, has_bias):
    shape, fields = KINDS[kind]
    net = Net()
    inputs = [net.input(IMAGE, "NC4HW4"), net.input(random(*shape))]
    inputs += [net.input(random(fields["filters"]))] if has_bias else []
    net.check(convolve(net, kind, inputs, **fields, padX=1))


@pytest.mark.parametrize(
    "counts", [{"group": 2, "inputCount": 6}, {"group": 2}, {"group": 2, "inputCount": 3}], ids=str
)
def test_groups(counts):
    net = Net()
    net.check(convolve(net, "Convolution", [net.input(IMAGE, "NC4HW4")], random(4, 3, 3, 2), **counts))


@pytest.mark.parametrize(
    ("shape", "layout"), [((2, 5, 4, 6), "NHWC"), ((2, 6, 5, 4), "NCHW"), ((2, 6, 5), "NC4HW4"), ((2, 6), "NC4HW4")]
)
def test_layouts(shape, layout):
    net = Net()
    net.check(convolve(net, "Convolution", [net.input(random(*shape), layout)], random(4, 6), taps=(1, 1)))


@pytest.mark.parametrize(("mode", "size"), [("SAME", (17, 16)), ("VALID", (20, 17))])
def test_output_shape(mode, size):
    net = Net()
    inputs = [net.input(IMAGE, "NC4HW4"), net.constant(np.int32([2, *size, 4]), "NHWC")]
    window = {"strideY": 2, "strideX": 2, "padMode": mode, "hasOutputShape": True}
    net.check(convolve(net, "Deconvolution", inputs, random(6, 4, 3, 2), **window))


@pytest.mark.parametrize(
    ("kind", "common", "attributes"),
    [
        ("Conv", {"pads": [1, 0, 2], "relu": True}, {"pads": [1, 0, 2, 1, 0, 2]}),
        ("Conv", {"pads": [1, 0, 1, 0, 1, 2], "group": 2}, {"pads": [1, 0, 1, 0, 1, 2], "group": 2}),
        ("Conv", {"padMode": "SAME", "strides": [2, 1, 2]}, {"auto_pad": "SAME_UPPER", "strides": [2, 1, 2]}),
        ("Conv", {"padMode": "VALID", "dilates": [2, 1, 2], "relu6": True}, {"dilations": [2, 1, 2]}),
        ("ConvTranspose", {"pads": [1, 0, 1], "group": 2}, {"pads": [1, 0, 1, 1, 0, 1], "group": 2}),
        (
            "ConvTranspose",
            {"strides": [2, 1, 3], "outPads": [1, 0, 2]},
            {"strides": [2, 1, 3], "output_padding": [1, 0, 2]},
        ),
    ],
)
def test_three_spatial_axes(kind, common, attributes):
    """MNN's kernels leave groups and SAME to its converter, so ONNX Runtime is the oracle."""
    x, weights, bias = random(2, 4, 5, 4, 6), random(4, 4 // common.get("group", 1), 2, 3, 2), random(4)
    model, feeds = single_node(kind, x, Weight(weights), Weight(bias), **attributes)
    (y,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    if "relu" in common or "relu6" in common:
        y = y.clip(0, 6 if "relu6" in common else None)
    net = Net()
    table = {"common": common | {"kernels": [2, 3, 2], "outputCount": 4}, "weight": weights.ravel(), "bias": bias}
    name = "Convolution3D" if kind == "Conv" else "ConvTranspose3D"
    net.check(net.op(name, [net.input(x)], "Convolution3D", **table), expected=[y])


@pytest.mark.parametrize(
    ("kind", "x", "weights", "attributes"),
    [
        ("Conv", (1, 4, 9), (6, 4, 3), {"pads": [2, 1], "strides": [2]}),
        ("Conv", (1, 4, 7, 6), (8, 1, 3, 3), {"group": 4}),
        ("Conv", (1, 4, 4, 5, 6), (6, 4, 2, 3, 3), {"kernel_shape": [2, 3, 3], "pads": [1, 1, 1, 1, 1, 1]}),
        ("ConvTranspose", (1, 4, 5, 6), (4, 3, 3, 3), {"group": 2, "strides": [2, 2], "output_padding": [1, 1]}),
        ("ConvTranspose", (1, 4, 5, 6), (4, 3, 3, 3), {"strides": [2, 2], "output_shape": [10, 12]}),
        ("Gemm", (3, 8), (5, 8), {"transB": 1}),
        ("MatMul", (2, 3, 8), (8, 5), {}),
    ],
)
def test_converted_from_onnx(kind, x, weights, attributes):
    source, feeds = single_node(kind, random(*x), Weight(random(*weights)), opset=13, **attributes)
    model = convert(source.SerializeToString(), "ONNX")
    check_model(model, feeds, run_in_mnn(model, feeds, [source.graph.output[0].name]))


@pytest.mark.parametrize("shape", [(1, 12), (1, 3, 2, 2)])
def test_inner_product(shape):
    """MNN's own kernel asks for a matrix, and has the bias only in the first row."""
    net = Net()
    x, weights, bias = random(*shape).repeat(2, 0), random(5, 12), random(5)
    table = {"outputCount": 5, "biasTerm": 1, "weightSize": 60, "weight": weights.ravel(), "bias": bias, "axis": 1}
    net.check(
        net.op("InnerProduct", [net.input(x)], "InnerProduct", **table), expected=[x.reshape(2, 12) @ weights.T + bias]
    )


@pytest.mark.parametrize(
    ("left", "right", "flips"),
    [
        ((3, 4), (4, 5), (False, False)),
        ((4, 3), (5, 4), (True, True)),
        ((2, 1, 4, 3), (3, 4, 5), (True, False)),
        ((2, 3, 4), (5, 4), (False, True)),
        ((4,), (2, 4, 5), (False, False)),
        ((2, 3, 4), (4,), (False, False)),
        ((4,), (4,), (False, False)),
    ],
)
@pytest.mark.parametrize("kind", ["MatMul", "BatchMatMul"])
def test_matrix_products(kind, left, right, flips):
    """MNN has no BatchMatMul of two matrices, and crashes on two vectors. NumPy stands in for it there."""
    table, names = (
        ("MatMul", ["transposeA", "transposeB"]) if kind == "MatMul" else ("BatchMatMulParam", ["adjX", "adjY"])
    )
    factors = random(*left), random(*right, seed=1)
    expected = None
    if len(left) == len(right) <= 2:
        expected = [np.matmul(*(x.T if flip else x for x, flip in zip(factors, flips, strict=True)))]
    net = Net()
    net.check(
        net.op(kind, [net.input(x) for x in factors], table, **dict(zip(names, flips, strict=True))), expected=expected
    )


def test_matrix_product_with_a_bias():
    net = Net()
    net.check(
        net.op("MatMul", [net.input(random(3, 4)), net.constant(random(4, 5)), net.constant(random(5))], "MatMul")
    )


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"filters": 5}, "144 weights don't suit 5 filters"),
        ({"filters": 0}, "it has 0 filters"),
        ({"taps": (0, 2)}, "don't suit"),
        ({"strideX": 0}, "strides .* are out of range"),
        ({"pads": [1, 1, 1]}, "expected four pads"),
        ({"weights": random(4, 5, 3, 2)}, "expect 5 input channels"),
    ],
)
def test_refuses_a_malformed_convolution(fields, complaint):
    net = Net()
    y = convolve(net, "Convolution", [net.input(IMAGE)], **{"weights": random(4, 6, 3, 2)} | fields)
    with pytest.raises(tercel.Error, match=f"Convolution.*{complaint}"):
        tercel.load(net.build(y))
