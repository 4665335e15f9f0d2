"""Both generations of MNN's own int8 files, against MNN."""

import numpy as np
import pytest

import tercel
from support import tflite_models as lite
from support.compare import WAYS_TO_RUN
from support.mnn_models import Net, convert, run_in_mnn
from support.tflite_models import floats, integers

SCALES = floats(8, low=20, high=70)


def assert_same_steps(model, inputs, expected, step, share=0.01):
    """MNN adds a float bias where Tercel adds a whole one, so a few results may fall on the other side of a tie."""
    assert len(np.unique(expected)) > 5
    for options in WAYS_TO_RUN.values():
        [actual] = tercel.Session(tercel.load(model), **options).run(inputs).values()
        assert actual.shape == expected.shape
        distances = np.abs(actual - expected) / step
        assert distances.max() < 1.01
        assert np.mean(distances > 0.01) <= share


def check_steps(net, y, step, share=0.01):
    model = net.build(y)
    assert_same_steps(model, net.inputs, run_in_mnn(model, net.inputs, [net.names[y]])[0], step, share)


def to_int8(net, x, scales, **fields):
    return net.op("FloatToInt8", [x], "QuantizedFloatParam", tensorScale=scales, **fields)


def to_float(net, x, scales=(1,), **fields):
    return net.op("Int8ToFloat", [x], "QuantizedFloatParam", tensorScale=scales, **fields)


def image(net, seed=0):
    return net.input(floats(1, 8, 11, 10, seed=seed), "NC4HW4")


def with_steps(net, x, scale, zero=0, low=-128, high=127):
    info = {"scale": scale, "zero": zero, "min": low, "max": high, "type": "DT_INT8"}
    net.fields.setdefault("extraTensorDescribe", []).append({"index": x, "quantInfo": info})
    return x


def window(depthwise, **fields):
    common = {"kernelX": 3, "kernelY": 3, "padX": 1, "padY": 1, "inputCount": 8, "outputCount": 8}
    return common | {"group": 8 if depthwise else 1} | fields


def filters(depthwise):
    return integers(8, 9 if depthwise else 72, low=-127, high=127)


def encoded(weights, alpha, **fields):
    """Eight-bit indices into a table of all values."""
    header = [2, *np.array(weights.shape, "<u2").view(np.int8), 0, *range(-128, 128)]
    stream = np.concatenate([header, (weights.ravel() + 128).astype(np.uint8).view(np.int8)])
    return {"type": 1, "buffer": stream, "alpha": alpha, "quantScale": 1, "aMin": -128} | fields


@pytest.mark.parametrize(
    ("there", "back"),
    [
        ({"scales": SCALES}, {"scales": 1 / SCALES}),
        ({"scales": [64] * 8, "clampMin": -127, "clampMax": 99}, {}),
        ({"scales": [32], "zeroPoint": -9}, {"scales": [0.3], "zeroPoint": 7}),
        ({"scales": [32], "floatzeros": [3.25]}, {"scales": [0.3], "floatzeros": [-2.5]}),
        ({"scales": [50]}, {"scales": 1 / SCALES, "floatzeros": np.arange(8.0)}),
    ],
)
def test_conversions(there, back):
    net = Net()
    ties = (np.arange(-320, 320, dtype=np.float32) / 128).reshape(1, 8, 8, 10)
    net.check(to_float(net, to_int8(net, net.input(ties, "NC4HW4"), **there), **back), tolerance=0)


@pytest.mark.parametrize("kind", ["SUM", "PROD"])
def test_eltwise_always_adds(kind):
    """MNN's default build lacks the kernel, so this spells it out."""
    net = Net()
    a, b = (integers(1, 8, 5, 6, low=-128, high=127, dtype=np.int8, seed=seed) for seed in range(2))
    scales = {"inputQuan0": 1 / SCALES, "inputQuan1": np.full(8, 0.02, np.float32), "outputQuan": SCALES[::-1]}
    first, second, third = (scale.reshape(8, 1, 1) for scale in scales.values())
    fields = {name: {"tensorScale": scale} for name, scale in scales.items()}
    y = net.op("EltwiseInt8", [net.input(a, "NC4HW4"), net.input(b, "NC4HW4")], "EltwiseInt8", type=kind, **fields)
    net.check(y, expected=[((a * first + b * second) * third).clip(-127, 127).astype(np.int8)])


@pytest.mark.parametrize("low", [-2.0, 0.5])
def test_dynamic_quantization(low):
    net = Net()
    y, scale, zero = net.op("DynamicQuant", [net.input(floats(1, 16, 4, 4, low=low), "NC4HW4")], outputs=3)
    net.check(to_float(net, y), scale, zero, tolerance=1e-6)


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize(
    ("common", "fields"),
    [
        ({}, {}),
        ({"relu": True, "strideX": 2}, {}),
        ({"relu6": True, "dilateY": 2}, {"clampMax": 60}),
        ({"padMode": "SAME", "strideY": 2}, {"clampMin": -40, "clampMax": 50}),
        ({"relu": True}, {"zeroPoint": 11, "outputZeroPoint": -20}),
    ],
)
def test_convolution_with_multipliers(depthwise, common, fields):
    net = Net()
    # These multipliers make ties, and leave MNN's float sums exact.
    scales = 2.0 ** integers(8, low=-10, high=-7)
    table = {"weight": filters(depthwise).ravel(), "bias": integers(8, low=-5000, high=5000), "scale": scales} | fields
    kind = "DepthwiseConvInt8" if depthwise else "ConvInt8"
    x = to_int8(net, image(net), [60])
    y = net.op(kind, [x], "Convolution2D", common=window(depthwise, **common), symmetricQuan=table)
    net.check(to_float(net, y), tolerance=0)


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize("tensors_have_scales", [False, True])
def test_convolution_with_scales_in_its_table(depthwise, tensors_have_scales):
    """The present MNN only looks at the tensors' scales, which older files lack. It gets a twin that has them."""
    fields = {"common": window(depthwise, relu=True), "bias": floats(8)}
    fields["quanParameter"] = encoded(filters(depthwise), 0.1 / SCALES, scaleIn=0.02, scaleOut=0.03)
    fields["symmetricQuan"] = {"zeroPoint": 5, "outputZeroPoint": -30}
    kind = "DepthwiseConvInt8" if depthwise else "ConvInt8"
    twin, net = Net(), Net()
    y = twin.op(kind, [with_steps(twin, image(twin), 0.02, 5)], "Convolution2D", **fields)
    model = twin.build(with_steps(twin, y, 0.03, -30))
    expected = run_in_mnn(model, twin.inputs, [twin.names[y]])[0]
    if not tensors_have_scales:
        y = net.op(kind, [to_int8(net, image(net), [50], zeroPoint=5)], "Convolution2D", **fields)
        model = net.build(to_float(net, y, [0.03], zeroPoint=-30))
    assert_same_steps(model, twin.inputs, expected, 0.03)


@pytest.mark.parametrize("relu6", [False, True])
def test_convolution_with_a_float_result(relu6):
    """The present MNN divides by a scale that the result lacks. Its float convolution is the oracle."""
    x = integers(1, 8, 11, 10, low=-128, high=127, dtype=np.int8)
    fields = {"common": window(False, relu6=relu6), "bias": floats(8)}
    fields["quanParameter"] = encoded(filters(False), 0.2 / SCALES, scaleIn=0.02)
    twin, net = Net(), Net()
    y = twin.op("Convolution", [twin.input((x - np.float32(5)) * 0.02, "NC4HW4")], "Convolution2D", **fields)
    expected = run_in_mnn(twin.build(y), twin.inputs, [twin.names[y]])
    fields["symmetricQuan"] = {"zeroPoint": 5, "outputDataType": "DT_FLOAT"}
    net.check(net.op("ConvInt8", [net.input(x, "NC4HW4")], "Convolution2D", **fields), expected=expected)


def convolution(net, x, depthwise=False, alpha=0.1 / SCALES, common=None, **encoding):
    fields = {"common": window(depthwise, **common or {}), "bias": floats(8)}
    fields["quanParameter"] = encoded(filters(depthwise), alpha, **encoding)
    return net.op("ConvolutionDepthwise" if depthwise else "Convolution", [x], "Convolution2D", **fields)


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize(("relu", "zero", "low"), [(False, 0, -127), (True, -40, -128), (False, 17, -60)])
def test_convolution_between_scaled_tensors(depthwise, relu, zero, low):
    net = Net()
    y = convolution(net, with_steps(net, image(net), 0.015, -zero, low), depthwise, common={"relu": relu})
    check_steps(net, with_steps(net, y, 0.03, zero, low), 0.03, 0 if depthwise else 0.01)


@pytest.mark.parametrize(
    "encoding",
    [
        {"alpha": [0, 1e-12, 1e-9, 1e-8, 1e-7, 1e-3, 2e-3, 3e-3]},
        {"alpha": np.stack([-(120 + np.arange(8)) * 0.002, [0.002] * 8], 1).ravel(), "readType": 8},
        {"alpha": np.stack([floats(8, low=-0.3, high=-0.2), [0.002] * 8], 1).ravel(), "readType": 8},
    ],
    ids=["dead filters", "zero points", "offsets"],
)
def test_unusual_weights(encoding):
    net = Net()
    y = convolution(net, with_steps(net, image(net), 0.015, 3), **encoding)
    check_steps(net, with_steps(net, y, 0.03, -7), 0.03)


def test_a_convolution_without_scales_stays_float():
    net = Net()
    net.check(convolution(net, with_steps(net, image(net), 0.015)))


@pytest.mark.parametrize(
    ("kind", "table", "fields", "scale"),
    [
        ("BinaryOp", "BinaryOp", {"opType": "ADD"}, 0.031),
        ("BinaryOp", "BinaryOp", {"opType": "MUL"}, 0.031),
        ("ReLU", "Relu", {}, None),
        ("UnaryOp", "UnaryOp", {"opType": "SIN", "tableInt8": integers(255, low=-127, high=127)}, 0.031),
        ("Softmax", "Axis", {"axis": 1}, 0.004),
    ],
)
def test_operators_between_scaled_tensors(kind, table, fields, scale):
    net = Net()
    count = 2 if kind == "BinaryOp" else 1
    inputs = [with_steps(net, image(net, seed), 0.017 + seed / 230, 3 * seed) for seed in range(count)]
    y = net.op(kind, inputs, table, **fields)
    check_steps(net, with_steps(net, y, scale, -5) if scale else y, scale or 0.017)


def test_parts_of_other_scales_are_rounded_by_their_reader():
    net = Net()
    parts = [with_steps(net, image(net, seed), 0.017 + seed / 230, 3 * seed) for seed in range(2)]
    whole = with_steps(net, net.op("Concat", parts, "Axis", axis=1), 0.031, -5)
    check_steps(net, net.op("ReLU", [whole], "Relu"), 0.031)


def test_maximum_pool_between_scaled_tensors():
    """No input is negative: on x86, MNN takes those for the greatest."""
    net = Net()
    x = with_steps(net, net.input(floats(1, 8, 6, 6, low=0), "NC4HW4"), 0.017)
    check_steps(net, net.op("Pooling", [x], "Pool", kernelX=2, kernelY=2, strideX=2, strideY=2), 0.017, 0)


def test_negation_between_scaled_tensors():
    """On x86, MNN truncates what it rounds elsewhere. Equal scales leave nothing to round."""
    net = Net()
    y = net.op("UnaryOp", [with_steps(net, image(net), 1 / 32, 3)], "UnaryOp", opType="NEG")
    check_steps(net, with_steps(net, y, 1 / 32, -5), 1 / 32, 0)


@pytest.mark.parametrize(("kind", "fields"), [("Eltwise", {"type": "SUM"}), ("UnaryOp", {"opType": "SIN"})])
def test_other_operators_stay_float(kind, fields):
    net = Net()
    inputs = [with_steps(net, net.input(floats(2, 8, 3, 3, seed=seed)), 0.1) for seed in range(1 + (kind == "Eltwise"))]
    y = with_steps(net, net.op(kind, inputs, kind, **fields), 0.1)
    net.check(net.op("UnaryOp", [y], "UnaryOp", opType="SQUARE"))


def test_scales_pass_through_moves():
    net = Net()
    x = net.op("ConvertTensor", [net.input(floats(1, 11, 10, 8), "NHWC")], "TensorConvertInfo", dest="NC4HW4")
    y = net.op("ConvertTensor", [convolution(net, x)], "TensorConvertInfo", dest="NHWC")
    with_steps(net, 0, 0.015)
    check_steps(net, with_steps(net, y, 0.03), 0.03)


def test_a_converted_tflite_model():
    model, x = lite.Model(), floats(1, 9, 9, 8)
    steps = model.op("QUANTIZE", x, out=lite.result(np.int8, scale=0.016, zero_point=3))
    weights = lite.const(filters(False).reshape(8, 3, 3, 8).astype(np.int8), scale=list(0.1 / SCALES))
    bias = lite.const(integers(8, low=-999, high=999), scale=list(0.0016 / SCALES))
    y = model.op("CONV_2D", steps, weights, bias, out=lite.result(np.int8, scale=0.03, zero_point=-9))
    # No constant: MNN's converter would read its bytes as floats, and beyond their end.
    y = model.op("ADD", y, steps, out=lite.result(np.int8, scale=0.041, zero_point=-20))
    model.op("DEQUANTIZE", y, out=lite.result(np.float32))
    file = convert(bytes(model), "TFLITE")
    ports = tercel.load(file)
    inputs = {ports.inputs[0].name: x}
    assert_same_steps(file, inputs, run_in_mnn(file, inputs, [ports.outputs[0].name])[0], 0.041)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"scale": [1] * 3}, "expected 8 scales, got 3"),
        ({"bias": [1] * 3}, "ConvInt8"),
        ({"weight": [1] * 100}, "ConvInt8"),
        ({"clampMin": 5, "clampMax": 4}, "can't clamp from 5 to 4"),
    ],
)
def test_bad_convolution(fields, complaint):
    net = Net()
    table = {"weight": filters(False).ravel(), "bias": [0] * 8, "scale": [1] * 8} | fields
    y = net.op("ConvInt8", [to_int8(net, image(net), [1])], "Convolution2D", common=window(False), symmetricQuan=table)
    with pytest.raises(tercel.Error, match=complaint):
        tercel.load(net.build(y))


@pytest.mark.parametrize(("scales", "complaint"), [([], "no scales"), ([1, 2, 3], "3 scales don't suit")])
def test_bad_scales(scales, complaint):
    net = Net()
    with pytest.raises(tercel.Error, match=complaint):
        tercel.load(net.build(to_int8(net, image(net), scales)))
