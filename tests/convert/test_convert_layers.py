"""Layers that the formats spell differently, converted and held against their source's own runtime."""

import numpy as np
import pytest

import tercel
from support import tflite_models
from support.compare import assert_close
from support.detectors import add_detection
from support.home_runtimes import run_at_home, run_in_onnxruntime
from support.onnx_models import Network, Weight, floats, random, run_onnxruntime, single_node
from support.tflite_models import Model, Oracle, const, fed, result, weights
from support.tflite_quantized import I8, U8, Draw

BOTH = pytest.mark.parametrize("suffix", [".tflite", ".onnx"])
IMAGE = random(2, 4, 9, 10)


def check(path, inputs, expected, tolerance=1e-5):
    for outputs in (tercel.Session(tercel.load(path)).run(inputs).values(), run_at_home(path, inputs)):
        for actual, wanted in zip(outputs, expected, strict=True):
            assert_close(actual, wanted, tolerance)


def operators(path):
    return dict(tercel.load(path).operator_counts)


def filters(*shape):
    return Weight(random(*shape, seed=1))


NODES = [
    ("Conv", [IMAGE, filters(6, 4, 3, 2), filters(6)], {"pads": [0, 2, 1, 0], "strides": [2, 1]}),
    ("Conv", [IMAGE, filters(6, 2, 3, 3)], {"group": 2, "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    ("Conv", [IMAGE, filters(8, 1, 3, 3)], {"group": 4, "dilations": [2, 1], "pads": [2, 1, 2, 1]}),
    ("Conv", [IMAGE[:, :, 0], filters(3, 4, 5)], {"strides": [3], "pads": [4, 1]}),
    ("Conv", [random(1, 2, 4, 5, 6), filters(4, 1, 2, 3, 2)], {"group": 2, "pads": [1] * 6}),
    ("ConvTranspose", [IMAGE, filters(4, 3, 4, 4), filters(3)], {"strides": [2, 2], "pads": [1] * 4}),
    (
        "ConvTranspose",
        [IMAGE, filters(4, 3, 3, 3)],
        {"strides": [2, 3], "pads": [1, 0, 1, 2], "output_padding": [1, 2]},
    ),
    ("ConvTranspose", [IMAGE, filters(4, 2, 2, 3)], {"group": 2, "strides": [2, 1], "dilations": [1, 2]}),
    ("MaxPool", [IMAGE], {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
    ("MaxPool", [IMAGE], {"kernel_shape": [2, 3], "dilations": [2, 1], "pads": [1, 1, 0, 2]}),
    ("AveragePool", [IMAGE], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
    ("AveragePool", [IMAGE], {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "count_include_pad": 1}),
    ("Resize", [IMAGE, None, floats(1, 1, 2, 3)], {"mode": "nearest"}),
    ("Resize", [IMAGE, None, floats(1, 1, 1.7, 0.6)], {"mode": "linear"}),
    ("LRN", [IMAGE], {"size": 3}),
    ("Softmax", [IMAGE], {"axis": 1}),
    ("LSTM", [random(5, 2, 3), filters(2, 16, 3), filters(2, 16, 4)], {"hidden_size": 4, "direction": "bidirectional"}),
    ("GRU", [random(5, 2, 3), filters(1, 12, 3), filters(1, 12, 4), filters(1, 24)], {"hidden_size": 4}),
]


@BOTH
@pytest.mark.parametrize("open_shapes", [False, True])
@pytest.mark.parametrize(("op_type", "operands", "attributes"), NODES)
def test_onnx_nodes(convert, suffix, open_shapes, op_type, operands, attributes):
    model, feeds = single_node(op_type, *operands, open_shapes=open_shapes, **attributes)
    path, _ = convert(model, suffix, feeds)
    check(path, list(feeds.values()), run_onnxruntime(model, feeds))


def residual_network():
    net = Network()
    x = net.add("Relu", net.add("Conv", net.input(random(1, 3, 16, 16)), random(8, 3, 3, 3), pads=[1] * 4))
    y = net.add(
        "BatchNormalization", net.add("Conv", x, random(8, 1, 3, 3), group=8, pads=[1] * 4), *np.abs(random(4, 8))
    )
    x = net.add("Clip", net.add("Add", x, y), np.float32(0), np.float32(6))
    x = net.add("DepthToSpace", net.add("Concat", x, y, axis=1), blocksize=2)
    x = net.add("Flatten", net.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    return net, net.model(net.add("Gemm", x, random(5, 1024), random(5), transB=1))


def test_tflite_gets_its_own_operators_and_one_transpose(convert):
    net, model = residual_network()
    path, conversion = convert(model, ".tflite")
    names = "TRANSPOSE CONV_2D DEPTHWISE_CONV_2D ADD CONCATENATION DEPTH_TO_SPACE MAX_POOL_2D RESHAPE FULLY_CONNECTED"
    assert operators(path) == dict.fromkeys(names.split(), 1)
    assert conversion.difference < 1e-5
    assert not conversion.notes
    check(path, list(net.feeds.values()), run_onnxruntime(model, net.feeds))


def test_channels_last_leaves_no_transpose_and_can_be_undone(convert, tmp_path):
    net, model = residual_network()
    (x,) = net.feeds.values()
    expected = run_onnxruntime(model, net.feeds)
    path, _ = convert(model, ".tflite", channels="last")
    assert "TRANSPOSE" not in operators(path)
    check(path, [x.transpose(0, 2, 3, 1).copy()], expected)

    tercel.convert(path, tmp_path / "back.onnx", channels="first")
    assert "Transpose" not in operators(tmp_path / "back.onnx")
    assert operators(tmp_path / "back.onnx")["DepthToSpace"] == 1
    check(tmp_path / "back.onnx", [x], expected)


@pytest.mark.parametrize("with_bias", [np.float16, np.float32])
def test_weights_of_float16_stay_so_where_xnnpack_reads_them_rightly(convert, with_bias):
    x, w, bias = random(1, 8, 6, 6), random(8, 8, 3, 3).astype(np.float16), random(8).astype(with_bias)
    model, feeds = single_node("Conv", x, Weight(w.astype(np.float32)), Weight(bias.astype(np.float32)))
    path, _ = convert(model, ".tflite")
    assert ("DEQUANTIZE" in operators(path)) == (with_bias == np.float16)
    check(path, [x], run_onnxruntime(model, feeds))


@pytest.mark.parametrize("options", [{}, {"use_regular_nms": True}, {"max_classes_per_detection": 2}])
def test_detection_is_spelled_out_for_onnx(convert, options):
    model = Model()
    anchors = tflite_models.floats(20, 4, low=0.1, high=0.6)
    scores = fed(tflite_models.floats(1, 20, 4, low=0, high=1))
    add_detection(model, fed(tflite_models.floats(1, 20, 4)), scores, const(anchors), num_classes=3, **options)
    path, _ = convert(model, ".onnx")
    check(path, model.samples, tercel.Session(tercel.load(bytes(model))).run(model.samples).values())


def quantized_network(dtype):
    draw = Draw(dtype, 0)
    zero = 0 if dtype == I8 else 128

    def tensor(scale):
        return result(dtype, scale=scale, zero_point=zero - 20)

    def layer(operator, x, shape, axis, out, **options):
        count = shape[axis]
        scales = np.float32(0.002) * (1 + np.arange(count) % 3 if dtype == I8 else 1)
        w = const(draw.values(*shape).clip(-127), scale=scales, zero_point=zero, quantized_axis=axis)
        bias = const(np.arange(count, dtype=np.int32) * 50, scale=np.float32(x.scale) * scales)
        return model.op(operator, x, w, bias, out=out, **options)

    model = Model()
    x = fed(draw.values(1, 8, 8, 4), scale=0.02, zero_point=zero + 3)
    x = layer("CONV_2D", x, (6, 3, 3, 4), 0, tensor(0.04), activation="RELU")
    y = layer("DEPTHWISE_CONV_2D", x, (1, 3, 3, 6), 3, tensor(0.05), depth_multiplier=1)
    x = model.op("ADD", x, y, out=tensor(0.06), activation="RELU6")
    x = model.op("AVERAGE_POOL_2D", x, filter=(2, 2), strides=(2, 2))
    layer("FULLY_CONNECTED", model.op("RESHAPE", x, [1, 96]), (5, 96), 0, tensor(0.2))
    return model


@pytest.mark.parametrize("dtype", [I8, U8])
def test_quantized_tflite_stays_exact(convert, dtype):
    model = quantized_network(dtype)
    path, conversion = convert(model, ".tflite")
    assert (conversion.difference, list(conversion.notes)) == (0, [])
    assert operators(path) == dict(tercel.load(bytes(model)).operator_counts)
    assert_close(Oracle(path.read_bytes()).run(model.samples)[0], Oracle(bytes(model)).run(model.samples)[0])


@pytest.mark.parametrize("dtype", [I8, U8])
def test_quantized_layers_stay_integer_through_onnx(convert, dtype, tmp_path):
    model = quantized_network(dtype)
    (expected,) = Oracle(bytes(model)).run(model.samples)
    path, conversion = convert(model, ".onnx")
    assert any("integer rounding differs" in note for note in conversion.notes)
    assert tercel.load(path).outputs[0].quantization.scales == pytest.approx([0.2])
    # With its optimiser, ONNX Runtime's products of int8 saturate on CPUs without VNNI.
    assert np.abs(run_in_onnxruntime(path, model.samples, optimize=False)[0].astype(int) - expected).max() <= 1

    tercel.convert(path, tmp_path / "back.tflite")
    assert not {"QUANTIZE", "DEQUANTIZE", "TRANSPOSE"} & set(operators(tmp_path / "back.tflite"))
    assert (
        np.abs(Oracle((tmp_path / "back.tflite").read_bytes()).run(model.samples)[0].astype(int) - expected).max() <= 1
    )


def test_an_operator_that_the_ir_spells_out_stays_whole_in_tflite(convert):
    model = Model()
    model.op("L2_NORMALIZATION", model.op("MATRIX_DIAG", model.op("MUL", tflite_models.floats(2, 3), weights(3))))
    path, _ = convert(model, ".tflite")
    assert operators(path) == {"MUL": 1, "MATRIX_DIAG": 1, "L2_NORMALIZATION": 1}
    check(path, model.samples, Oracle(bytes(model)).run(model.samples))
