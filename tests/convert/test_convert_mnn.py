"""Converts models to MNN, and holds the results, in Tercel and in MNN itself, against the sources' own runtimes."""

import ctypes
import importlib
import re

import numpy as np
import pytest
from onnx import TensorProto, helper, parser

import tercel
from support import mnn_models, tflite_models
from support.compare import assert_close
from support.detectors import add_detection
from support.mnn_models import Net, run_in_mnn
from support.onnx_models import Network, Weight, floats, ints, random, run_onnxruntime, single_node
from support.tflite_models import Oracle, const, integers, result

# MNN's exponentials and Winograd convolutions are approximations.
TOLERANCE = 1e-4


class Converted:
    def __init__(self, folder, source: bytes, inputs=None):
        (folder / "source").write_bytes(source)
        self.path = folder / "converted.mnn"
        self.notes = tercel.convert(folder / "source", self.path, inputs).notes
        self.model = tercel.load(self.path)
        self.operators = self.model.operator_counts

    def feeds(self, inputs):
        return {port.name: x.astype(port.dtype) for port, x in zip(self.model.inputs, inputs, strict=True)}

    def in_tercel(self, inputs):
        return list(tercel.Session(self.model).run(self.feeds(inputs)).values())

    def in_mnn(self, inputs):
        return run_in_mnn(self.path, self.feeds(inputs), [port.name for port in self.model.outputs])

    def check(self, inputs, expected):
        for runtime in (self.in_tercel, self.in_mnn):
            for port, actual, wanted in zip(self.model.outputs, runtime(inputs), expected, strict=True):
                assert_close(actual, wanted.astype(port.dtype), TOLERANCE, f"{port.name} {runtime.__name__}")

    def check_steps(self, inputs, expected, steps=1):
        for runtime in (self.in_tercel, self.in_mnn):
            (actual,) = runtime(inputs)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            assert np.abs(actual.astype(int) - expected).max() <= steps, runtime.__name__


@pytest.fixture
def from_onnx(tmp_path):
    def check(model, feeds):
        converted = Converted(tmp_path, model.SerializeToString(), feeds)
        converted.check(list(feeds.values()), run_onnxruntime(model, feeds))
        return converted

    return check


def weights(*shape):
    return Weight(random(*shape, seed=1))


def node(op_type, *operands, **attributes):
    name = "-".join([op_type, *(f"{key}={value}" for key, value in attributes.items())])
    return pytest.param(op_type, operands, attributes, id=name.replace(" ", ""))


IMAGE = random(2, 6, 9, 8)
SIGNAL = random(2, 6, 11)
VOLUME = random(1, 4, 5, 6, 5)
SPECIAL = np.array([-np.inf, -2, -1, -0.0, 0, 1, 2, np.inf, np.nan], np.float32)
TIES = np.array([[3, -1, 3, 0, -1, 3, 2, 0]] * 2, np.int32)
FAR = np.iinfo(np.int64).max

NODES = [
    node("Conv", IMAGE, weights(5, 6, 3, 2), weights(5), pads=[2, 0, 1, 1], strides=[2, 1], dilations=[1, 2]),
    *(node("Conv", IMAGE, weights(5, 6, 3, 4), auto_pad=pad, strides=[2, 3]) for pad in ("SAME_UPPER", "SAME_LOWER")),
    node("Conv", IMAGE, weights(6, 1, 3, 3), weights(6), group=6, pads=[0, 1, 1, 0], strides=[2, 2]),
    node("Conv", IMAGE, weights(18, 1, 3, 3), weights(18), group=6),
    node("Conv", IMAGE, weights(4, 3, 3, 3), weights(4), group=2),
    node("Conv", IMAGE, random(4, 3, 3, 3), random(4), group=2, pads=[1, 1, 1, 1]),
    node("Conv", SIGNAL, weights(5, 6, 3), weights(5), pads=[2, 0], dilations=[2]),
    node("Conv", SIGNAL, weights(6, 1, 4), group=6, strides=[3], auto_pad="SAME_UPPER"),
    node("Conv", VOLUME, weights(3, 4, 2, 3, 2), weights(3), pads=[1, 0, 1, 0, 1, 1], strides=[2, 1, 2]),
    node("ConvTranspose", IMAGE, weights(6, 5, 3, 4), weights(5), strides=[2, 3], pads=[1, 0, 0, 2]),
    node("ConvTranspose", IMAGE, weights(6, 5, 3, 3), strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 0]),
    node("ConvTranspose", IMAGE, weights(6, 5, 2, 3), strides=[2, 2], dilations=[2, 1]),
    node("ConvTranspose", IMAGE, weights(6, 1, 4, 3), weights(6), group=6, strides=[2, 2], pads=[1, 1, 1, 0]),
    node("ConvTranspose", IMAGE, weights(6, 2, 3, 3), group=2, strides=[2, 1]),
    node("ConvTranspose", SIGNAL, weights(6, 3, 4), weights(3), strides=[2], output_padding=[1]),
    node("ConvTranspose", VOLUME, random(4, 2, 3, 2, 3), strides=[2, 1, 2]),
    *(
        node(kind, IMAGE - 3, kernel_shape=[3, 2], **window)
        for kind in ("MaxPool", "AveragePool")
        for window in (
            {"pads": [1, 0, 2, 1]},
            {"strides": [2, 3], "auto_pad": "SAME_UPPER"},
            {"strides": [4, 3], "ceil_mode": 1, "pads": [1, 1, 1, 1]},
            {"dilations": [2, 2]},
        )
    ),
    node("MaxPool", random(1, 3, 2, 2) - 3, kernel_shape=[5, 5], pads=[2, 2, 2, 2]),
    node("AveragePool", random(1, 3, 2, 2), kernel_shape=[5, 3], pads=[2, 1, 2, 1]),
    node("AveragePool", IMAGE, kernel_shape=[3, 3], pads=[1, 1, 1, 0], count_include_pad=1),
    node("AveragePool", IMAGE, kernel_shape=[3, 3], pads=[0, 1, 2, 1], count_include_pad=1, strides=[2, 2]),
    node("MaxPool", SIGNAL, kernel_shape=[3], strides=[2]),
    node("AveragePool", VOLUME, kernel_shape=[2, 3, 2], pads=[1, 1, 0, 0, 1, 1]),
    *(
        node("Resize", IMAGE, None, *target, mode=mode, coordinate_transformation_mode=coordinates)
        for mode in ("nearest", "linear")
        for coordinates in ("asymmetric", "align_corners", "half_pixel")
        for target in ([floats(1, 1, 2, 2)], [None, ints(2, 6, 5, 13)])
    ),
    node("LRN", IMAGE, size=3, alpha=0.5, beta=0.6, bias=2.0),
    node("LayerNormalization", IMAGE, weights(9, 8), axis=2),
    node("LayerNormalization", IMAGE, random(8), random(8, seed=2)),
    *(node(kind, IMAGE, axis=axis) for kind in ("Softmax", "LogSoftmax") for axis in (1, 3)),
    node("Gemm", random(3, 7), weights(5, 7), weights(5), transB=1),
    node("MatMul", SIGNAL, weights(11, 4)),
    node("MatMul", random(2, 1, 3, 4), random(5, 4, 2)),
    node("MatMul", random(2, 3, 4, dtype=np.int32), random(4, 2, dtype=np.int32)),
    node("DepthToSpace", random(1, 8, 2, 3), blocksize=2, mode="CRD"),
    node("SpaceToDepth", random(1, 3, 4, 6), blocksize=2),
    *(node("Pad", IMAGE, ints(0, 1, 2, 0, 0, 0, 1, 3), mode=mode) for mode in ("constant", "reflect", "edge")),
    node("Pad", SIGNAL, ints(0, 1, -2, 1, 0, 3), Weight(np.float32(1.5))),
    node("Slice", IMAGE, ints(-20, 1), ints(-2, FAR), ints(2, 3), ints(2, 3)),
    node("Slice", IMAGE, ints(-1, 7), ints(-FAR, 5), ints(0, 2), ints(-1, -1)),
    node("Gather", IMAGE, np.array([[-1, 0], [2, -6]]), axis=1),
    node("GatherND", SIGNAL, np.array([[[-1]], [[2]]]), batch_dims=1),
    *(
        node("ScatterND", random(3, 4, 2), np.array([[0, 1], [-1, 2], [1, 1]]), random(3, 2), reduction=reduction)
        for reduction in ("none", "add", "mul")
    ),
    node("ScatterND", random(3, 2), np.array([[1], [1], [0]]), random(3, 2, seed=1), reduction="add"),
    node("Squeeze", random(3, 1, 4, 5), np.array([1])),
    node("Reshape", random(0, 3), np.array([3, 0]), allowzero=1),
    node("Expand", random(3, 1), np.array([2, 1, 4])),
    *(node("Range", *(np.array(x) for x in bounds)) for bounds in ((2, 9, 3), (5, -2, -2), (5, 2, 1))),
    node("NonZero", random(3, 4).round()),
    node("Where", random(3, 4, dtype=bool), random(3, 4), random(4)),
    *(
        node(kind, left, right)
        for kind in ("Less", "LessOrEqual", "Equal")
        for left, right in (
            (SPECIAL[:, None], SPECIAL),
            (SPECIAL.repeat(9), np.tile(SPECIAL, 9)),
            (SPECIAL, floats(-1)),
        )
    ),
    *(node("Mod", TIES, np.array([[2], [-2]], np.int32), fmod=fmod) for fmod in (0, 1)),
    node("Mul", random(3, 4, dtype=np.int8) * 13, random(4, dtype=np.int8) * 11),
    node("BitShift", np.array([200, 7], np.uint8), np.array([1, 6], np.uint8), direction="LEFT"),
    node("Cast", np.array([-200, 300, 5], np.int32), to=TensorProto.INT8),
    node("Cast", np.array([-0.0, 0.5, 0], np.float32), to=TensorProto.BOOL),
    node("Round", np.array([-2.5, -1.5, 0.5, 1.5, 2.4], np.float32)),
    *(node(kind, IMAGE * 3) for kind in ("Gelu", "HardSwish", "Softplus", "Elu", "Tanh", "Erf")),
    node("ReduceMean", IMAGE, ints(-1, 1)),
    node("ReduceSum", IMAGE, np.array([2]), keepdims=0),
    *(node("ArgMin", x, axis=1, select_last_index=last) for x in (TIES, TIES.astype(np.float32)) for last in (0, 1)),
    node("TopK", TIES * 8 + np.arange(8, dtype=np.int32), ints(5), outputs=2),
    node("TopK", SIGNAL, ints(3), outputs=2, axis=1, largest=0),
    node("CumSum", SIGNAL, Weight(np.array(1)), exclusive=1, reverse=1),
    node("LSTM", random(4, 2, 3), weights(2, 20, 3), weights(2, 20, 5), hidden_size=5, direction="bidirectional"),
    node("GRU", random(4, 2, 3), weights(1, 15, 3), weights(1, 15, 5), weights(1, 30), hidden_size=5, outputs=2),
    node("NonMaxSuppression", np.abs(random(1, 20, 4)), random(1, 2, 20), ints(4), floats(0.1), center_point_box=1),
]


@pytest.mark.parametrize("open_shapes", [False, True], ids=["fixed", "open"])
@pytest.mark.parametrize(("op_type", "operands", "attributes"), NODES)
def test_node(from_onnx, op_type, operands, attributes, open_shapes):
    from_onnx(*single_node(op_type, *operands, open_shapes=open_shapes, **attributes))


def test_equals_keep_their_order_in_a_short_list_of_integers(from_onnx):
    assert not any("equal" in note for note in from_onnx(*single_node("TopK", TIES, ints(5), outputs=2)).notes)
    assert any("equal" in note for note in from_onnx(*single_node("TopK", SIGNAL, ints(5), axis=2, outputs=2)).notes)


def convolution(net, x, filters, channels, *taps, **attributes):
    kernels = random(filters, channels, *taps, seed=len(net.nodes)) / np.float32(np.sqrt(channels * np.prod(taps)))
    return net.add("Conv", x, kernels, random(filters), pads=[tap // 2 for tap in taps] * 2, **attributes)


def test_images_stay_packed_between_convolutions(from_onnx):
    net = Network()
    x = net.add("Relu", convolution(net, net.input(random(2, 3, 8, 8)), 6, 3, 3, 3))
    y = net.add("Clip", convolution(net, x, 6, 1, 3, 3, group=6), np.float32(0), np.float32(6))
    gate = net.add("Sigmoid", convolution(net, net.add("GlobalAveragePool", y), 6, 6, 1, 1))
    y = net.add("Add", net.add("Mul", net.add("PRelu", net.add("Sub", x, y), random(6, 1, 1)), gate), x)
    y = net.add("Concat", net.add("Mul", y, random(8, 1)), net.add("Mul", x, random(6, 1, 1)), axis=1)
    y = net.add("Pad", net.add("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2]), np.array([0, 0, 0, 0, 0, 1, 0, 0]))
    y = net.add("Resize", y, None, np.array([1, 1, 2, 2], np.float32))
    operators = from_onnx(net.model(convolution(net, y, 2, 13, 1, 1)), net.feeds).operators
    # The input, the output, and the constant that has a number for each row.
    assert operators["ConvertTensor"] == 3
    assert (operators["Convolution"], operators["ConvolutionDepthwise"], operators["PReLU"]) == (3, 1, 1)
    assert not {"Permute", "ReLU", "ReLU6"} & set(operators)


@pytest.mark.parametrize("taps", [(3,), (3, 3)])
@pytest.mark.parametrize("between", ["Log", "Reciprocal", "Div", "Concat", "Mul", "Slice"])
def test_what_fills_up_the_channels_does_no_harm(from_onnx, between, taps):
    net = Network()
    x = net.input(random(2, 3, *[5] * len(taps)))
    y = net.add(
        "Add", net.add("Abs", convolution(net, x, 3, 3, *taps)), net.add("Abs", convolution(net, x, 3, 3, *taps))
    )
    others = {
        "Div": [net.add("Mul", y, y)],
        "Concat": [y],
        "Mul": [convolution(net, x, 1, 3, *taps)],
        "Slice": [np.array([1]), np.array([4]), np.array([2])],
    }
    y = net.add(between, y, *others.get(between, []), **({"axis": 2} if between == "Concat" else {}))
    from_onnx(net.model(convolution(net, y, 2, 3, *taps)), net.feeds)


def test_ports_keep_their_names_and_open_dimensions(tmp_path):
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        ports (float[n, 3] x, int64[2] k, int16[2] s) => (float[n, 3] same, float[n, 3] again, bool[2] b, int16[2] t,
                                                          float[1] fixed) {
            same = Identity(x)  again = Identity(x)  b = Cast<to = 9>(k)  t = Add(s, s)
            fixed = Constant<value = float[1] {2.5}>()
        }""")
    converted = Converted(tmp_path, model.SerializeToString())
    assert [(port.name, port.dtype) for port in converted.model.inputs] == [("x", "f4"), ("k", "i4"), ("s", "i4")]
    assert [port.name for port in converted.model.outputs] == ["same", "again", "b", "t", "fixed"]
    for dtype in ("int64", "int16", "bool"):
        assert f"MNN has no {dtype}, so such inputs and outputs are int32" in converted.notes
    for count in (1, 4):
        feeds = {"x": random(count, 3), "k": np.array([0, -3]), "s": np.array([20000, -3], np.int16)}
        converted.check(list(feeds.values()), run_onnxruntime(model, feeds))


def test_an_mnn_source_keeps_its_default_dimensions(tmp_path):
    net = Net()
    common = {"outputCount": 4, "inputCount": 3, "kernelX": 3, "kernelY": 3, "strideX": 2, "padMode": "SAME"}
    x = net.input(random(1, 3, 8, 8), "NC4HW4")
    y = net.op("Convolution", [x], "Convolution2D", common=common, weight=random(108), bias=random(4))
    source = net.build(y)
    converted = Converted(tmp_path, source)
    assert converted.model.inputs[0].shape == (1, 3, 8, 8)
    for image in (random(1, 3, 8, 8), random(2, 3, 5, 11)):
        converted.check([image], run_in_mnn(source, {net.names[x]: image}, [net.names[y]]))


@pytest.mark.parametrize(("trips", "limit"), [(5, 100), (5, 2), (1, 100)])
def test_branches_within_a_loop(from_onnx, trips, limit):
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        flow (int64 trips, int64 limit, float[2, 3] x, float[2, 3] step) => (float[2, 3] last, int64[n] counts) {
            go = Constant<value = bool {1}>()
            last, counts = Loop(trips, go, x) <body = body (int64 i, bool c, float[2, 3] v)
                                                           => (bool more, float[2, 3] next, int64 count) {
                two = Constant<value = int64 {2}>()
                rest = Mod(i, two)
                odd = Cast<to = 9>(rest)
                next = If(odd) <then_branch = yes () => (float[2, 3] a) { a = Mul(v, step) },
                                else_branch = no () => (float[2, 3] b) { b = Add(v, x) }>
                more = Less(i, limit)
                count = Identity(i)
            }>
        }""")
    feeds = {"trips": np.array(trips), "limit": np.array(limit), "x": random(2, 3), "step": random(2, 3, seed=1)}
    assert {"If", "While"} <= set(from_onnx(model, feeds).operators)


def quantized_layer(kind, dtype, shape, filters, per_channel, **options):
    """A TFLite model of one layer, whose results are spread over their range."""
    middle = 128 if dtype == np.uint8 else 0
    axis = 3 if kind == "DEPTHWISE_CONV_2D" else 0
    count = filters[axis]
    scale = 0.3 / np.sqrt(np.prod(filters) / count) / 127 * (np.linspace(0.5, 1, count) if per_channel else 1)
    values = {"low": middle - 127, "high": middle + 127, "dtype": dtype}
    model = tflite_models.Model()
    x = model.input(integers(*shape, **values), scale=0.05, zero_point=middle + 9)
    kernels = const(integers(*filters, **values), scale=scale, zero_point=middle and 110, quantized_axis=axis)
    bias = const(integers(count, low=-2000, high=2000), scale=scale * 0.05)
    model.op(kind, x, kernels, bias, out=result(dtype, scale=0.02, zero_point=middle - 20), **options)
    return model


WINDOW = {"stride_w": 2, "stride_h": 1, "dilation_w_factor": 1, "dilation_h_factor": 1, "padding": "SAME"}


@pytest.mark.parametrize("activation", ["NONE", "RELU_N1_TO_1"])
@pytest.mark.parametrize(("dtype", "per_channel"), [(np.int8, True), (np.uint8, False)])
@pytest.mark.parametrize(
    ("kind", "shape", "filters", "options", "operator"),
    [
        ("CONV_2D", (2, 7, 6, 5), (9, 3, 3, 5), WINDOW, "ConvInt8"),
        ("DEPTHWISE_CONV_2D", (2, 7, 6, 5), (1, 3, 3, 5), WINDOW | {"depth_multiplier": 1}, "DepthwiseConvInt8"),
        ("DEPTHWISE_CONV_2D", (1, 7, 6, 3), (1, 3, 2, 6), WINDOW | {"depth_multiplier": 2}, "DepthwiseConvInt8"),
        ("FULLY_CONNECTED", (3, 21), (7, 21), {}, "ConvInt8"),
    ],
)
def test_quantized_layer(tmp_path, kind, shape, filters, options, operator, dtype, per_channel, activation):
    model = quantized_layer(kind, dtype, shape, filters, per_channel, fused_activation_function=activation, **options)
    converted = Converted(tmp_path, bytes(model))
    assert converted.operators[operator] == 1
    assert any("integer rounding differs" in note for note in converted.notes)
    is_rounded_anew = dtype == np.uint8 and operator == "DepthwiseConvInt8"
    assert any("rounded anew" in note for note in converted.notes) == is_rounded_anew
    converted.check_steps(model.samples, Oracle(bytes(model)).run(model.samples)[0])


def test_a_depthwise_filter_that_is_switched_off_keeps_its_bias(tmp_path):
    scales = np.array([1e-3, 1e-8, 2e-7, 1e-3])
    model = tflite_models.Model()
    x = model.input(integers(1, 5, 5, 4, low=-128, high=127, dtype=np.int8), scale=0.05, zero_point=3)
    kernels = const(integers(1, 3, 3, 4, low=-127, high=127, dtype=np.int8), scale=scales, quantized_axis=3)
    bias = const((0.4 / (scales * 0.05)).astype(np.int32), scale=scales * 0.05)
    out = result(np.int8, scale=0.02, zero_point=-100)
    model.op("DEPTHWISE_CONV_2D", x, kernels, bias, out=out, depth_multiplier=1, **WINDOW)
    converted = Converted(tmp_path, bytes(model))
    assert converted.operators["DepthwiseConvInt8"] == 1
    converted.check_steps(model.samples, Oracle(bytes(model)).run(model.samples)[0])


def test_uint8_operators_from_tensorflow_stay_exact(tmp_path):
    """MNN's published build lacks their shape rules, so the source is run in Tercel."""

    def affine(scale, zero):
        return {"scale": scale, "zeroPoint": zero}

    net = Net()
    image = integers(1, 4, 6, 6, low=0, high=255, dtype=np.uint8)
    x = net.input(image, "NC4HW4")
    y = net.op(
        "TfQuantizedConv2D",
        [x],
        "TfQuantizedConv2D",
        common={"kernelX": 3, "kernelY": 3, "outputCount": 4, "padMode": "SAME"},
        weight=integers(144, low=1, high=255, dtype=np.uint8),
        bias=integers(4, low=-999, high=999),
        modelFormat="TFLITE",
        activationType="kTfLiteActRelu6",
        inputQuantizedParam=affine(0.03, 120),
        filterQuantizedParam=affine(0.004, 131),
        outputQuantizedParam=affine(0.04, 10),
    )
    terms = {"input1QuantizedParam": affine(0.03, 120), "input2QuantizedParam": affine(0.04, 10)}
    y = net.op("QuantizedAdd", [x, y], "QuantizedAdd", outputQuantizedParam=affine(0.06, 70), **terms)
    window = {"kernelX": 2, "kernelY": 2, "strideX": 2, "strideY": 2, "padType": "VALID"}
    y = net.op("QuantizedAvgPool", [y], "QuantizedAvgPool", modelFormat="TFLITE", **window)
    source = net.build(y, net.op("QuantizedSoftmax", [y], "QuantizedSoftmax", beta=1, inputScale=0.06))
    converted = Converted(tmp_path, source)
    assert {"TfQuantizedConv2D", "QuantizedAdd", "QuantizedAvgPool", "QuantizedSoftmax"} <= set(converted.operators)
    expected = tercel.Session(tercel.load(source)).run([image]).values()
    for actual, wanted in zip(converted.in_tercel([image]), expected, strict=True):
        assert_close(actual, wanted)


def test_weights_that_float16_holds_are_stored_so(from_onnx):
    sizes = []
    for stored in (np.float32, np.float16):
        net = Network()
        kernels, filters, table = (
            random(*shape).astype(stored).astype(np.float32) for shape in ((64, 64, 1, 1), (64, 8, 3, 3), (64, 64))
        )
        x = net.add("Reshape", net.add("Gather", table, net.input(np.array([3, 60]))), np.array([2, 64, 1, 1]))
        y = net.add("ConvTranspose", net.add("Conv", x, kernels), filters)
        sizes.append(from_onnx(net.model(y), net.feeds).path.stat().st_size)
    assert sizes[1] < 0.55 * sizes[0]


@pytest.mark.parametrize("is_regular", [False, True])
def test_detection_leaves_unused_slots_zero(tmp_path, is_regular):
    model = tflite_models.Model()
    anchors = const(tflite_models.floats(12, 4, low=0.2, high=0.8))
    scores = tflite_models.floats(1, 12, 3, low=0, high=1)
    options = {"num_classes": 3, "nms_score_threshold": 0.9, "use_regular_nms": is_regular}
    add_detection(model, tflite_models.floats(1, 12, 4), scores, anchors, **options)
    converted = Converted(tmp_path, bytes(model))
    assert ("DetectionPostProcess" in converted.operators) != is_regular
    *lists, count = Oracle(bytes(model)).run(model.samples)
    assert 0 < count[0] < 10
    for values in lists:
        values[:, int(count[0]) :] = 0
    converted.check(model.samples, [*lists, count])


def test_metadata_is_kept(tmp_path, capfd):
    model, _ = single_node("Relu", random(3))
    helper.set_model_props(model, {"labels": "cat\ndög", "author": "nobody"})
    converted = Converted(tmp_path, model.SerializeToString())

    again = tmp_path / "again.mnn"
    tercel.convert(converted.path, again)

    def describe():
        importlib.import_module("_tools").mnnconvert(["mnnconvert", "-f", "MNN", "--modelFile", str(again), "--info"])
        ctypes.CDLL(None).fflush(None)

    mnn_models.apart(describe)
    assert re.search("author.*nobody.*labels.*cat\ndög", capfd.readouterr().out, re.DOTALL)


def test_the_session_api_runs_a_model_without_control_flow(from_onnx):
    net = Network()
    x = net.input(random(1, 3, 4, 4))
    model = net.model(net.add("Softmax", net.add("Flatten", convolution(net, x, 2, 3, 3, 3))))
    converted = from_onnx(model, net.feeds)

    def run():
        mnn = importlib.import_module("MNN")
        interpreter = mnn.Interpreter(str(converted.path))
        session = interpreter.createSession({"precision": "high"})
        feed = mnn.Tensor((1, 3, 4, 4), mnn.Halide_Type_Float, net.feeds[x], mnn.Tensor_DimensionType_Caffe)
        interpreter.getSessionInput(session, x).copyFrom(feed)
        interpreter.runSession(session)
        return interpreter.getSessionOutput(session).getNumpyData().copy()

    assert_close(mnn_models.apart(run), run_onnxruntime(model, net.feeds)[0], TOLERANCE)


def test_what_mnn_lacks_is_refused_by_name(tmp_path):
    net = Network()
    x = net.input(random(3, 3))
    scattered = net.add("ScatterND", x, net.input(np.array([[0]])), random(1, 3), reduction="max")
    model = net.model(net.add("Det", x), net.add("Unique", x), scattered)
    with pytest.raises(tercel.Error, match=r"MNN can't express these operators: Det .*ScatterND .*Unique") as caught:
        Converted(tmp_path, model.SerializeToString())
    assert caught.value.kind == "unsupported"
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


@pytest.mark.parametrize(("storage", "share", "error"), [("float16", 0.55, 2e-3), ("int8", 0.32, 3e-2)])
def test_narrowed_weights_mean_the_same_to_mnn(tmp_path, storage, share, error):
    net = Network()
    x = net.add("Reshape", net.add("Gather", random(64, 256), net.input(np.array([3, 60]))), np.array([2, 64, 2, 2]))
    y = convolution(net, convolution(net, x, 64, 64, 3, 3), 64, 1, 3, 3, group=64)
    y = net.add("ConvTranspose", convolution(net, y, 64, 32, 1, 1, group=2), random(64, 8, 2, 2))
    model = net.model(net.add("MatMul", net.add("Flatten", y), random(72, 64)))
    source, target = tmp_path / "source.onnx", tmp_path / "narrow.mnn"
    source.write_bytes(model.SerializeToString())
    tercel.quantize(source, target, weights_only=storage)
    assert target.stat().st_size < share * source.stat().st_size

    feeds = {name: x.astype(np.int32) for name, x in net.feeds.items()}
    ((name, in_tercel),) = tercel.Session(tercel.load(target)).run(feeds).items()
    assert_close(in_tercel, run_onnxruntime(model, net.feeds)[0], error)
    assert_close(run_in_mnn(target, feeds, [name])[0], in_tercel, TOLERANCE)
