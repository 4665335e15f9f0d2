"""The quantized operators in their TFLITE form, against TFLite's reference kernels.

MNN lacks kernels for some of them, and strays from their source in others: it turns a weight of 0 into 1, for one.
"""

import numpy as np
import pytest

import tercel
from support import tflite_models as lite
from support.compare import check_model
from support.mnn_models import Net, convert
from support.tflite_quantized import U8, draws

ACTIVATIONS = {"None": 0, "Relu": 1, "Relu1": 2, "Relu6": 3, "Tanh": 4, "SignBit": 5, "Sigmoid": 6}
every_activation = pytest.mark.parametrize("activation", ACTIVATIONS)


def reference(operator, *operands, **options):
    model = lite.single(operator, *operands, **options)
    return lite.Oracle(bytes(model)).run(model.samples)[0]


def affine(x):
    return {"scale": float(np.float32(x.scale)), "zeroPoint": x.zero_point}


def check(kind, operands, expected, table=None, packed=False, **fields):
    """With `packed`, the operator sees NC4HW4 tensors, as after the converter."""
    net = Net()

    def converted(x, layout):
        return net.op("ConvertTensor", [x], "TensorConvertInfo", dest=layout) if packed else x

    y = net.op(kind, [converted(net.input(x.data, "NHWC"), "NC4HW4") for x in operands], table or kind, **fields)
    net.check(converted(y, "NHWC"), expected=[expected], tolerance=0)


@every_activation
@pytest.mark.parametrize("kind", ["TfQuantizedConv2D", "QuantizedDepthwiseConv2D", "DepthwiseConvInt8"])
def test_convolution(kind, activation):
    for draw in draws(U8, 3):
        draw.random.integers(9, size=ACTIVATIONS[activation])
        depthwise, multiplier = kind != "TfQuantizedConv2D", draw.between(1, 2)
        x, y = draw.input(2, 9, 8, 6, span=(1, 4)), draw.result(span=(8, 40))
        count = 6 * multiplier
        weights = lite.const(draw.values(*((1, 3, 2, count) if depthwise else (count, 3, 2, 6))), **draw.affine((1, 2)))
        bias = lite.const(lite.integers(count, low=-9999, high=9999), scale=x.scale * weights.scale)
        strides, dilations = draw.pick(((1, 1), (2, 1)), ((2, 1), (1, 1)))
        options = {"strides": strides, "dilations": dilations, "padding": draw.pick("SAME", "VALID")}
        options |= {"activation": ACTIVATIONS[activation]} | ({"depth_multiplier": multiplier} if depthwise else {})
        expected = reference("DEPTHWISE_CONV_2D" if depthwise else "CONV_2D", x, weights, bias, out=y, **options)
        common = {"kernelY": 3, "kernelX": 2, "outputCount": count, "padMode": options["padding"]}
        common |= dict(zip(["strideY", "strideX", "dilateY", "dilateX"], strides + dilations, strict=True))
        fields = {"common": common, "weight": weights.data.transpose(1, 2, 3, 0).ravel(), "bias": bias.data}
        fields |= {"biasflag": True, "depthMultiplier": multiplier, "activationType": "kTfLiteAct" + activation}
        fields |= {f"{name}QuantizedParam": affine(z) for name, z in [("input", x), ("filter", weights), ("output", y)]}
        check(kind, [x], expected, "TfQuantizedConv2D", draw.pick(False, True), modelFormat="TFLITE", **fields)


@every_activation
def test_add(activation):
    for draw in draws(U8, 2):
        a, b, y = draw.input(2, 5, 7, 9), draw.input(*draw.pick((2, 5, 7, 9), (1, 1, 1, 9))), draw.result()
        expected = reference("ADD", a, b, out=y, activation=ACTIVATIONS[activation])
        fields = {f"{name}QuantizedParam": affine(z) for name, z in [("input1", a), ("input2", b), ("output", y)]}
        check("QuantizedAdd", [a, b], expected, activationType="kTfLiteAct" + activation, **fields)


@pytest.mark.parametrize(
    ("kind", "operator"), [("QuantizedAvgPool", "AVERAGE_POOL_2D"), ("QuantizedMaxPool", "MAX_POOL_2D")]
)
@pytest.mark.parametrize("padding", ["SAME", "VALID", "CAFFE"])
@pytest.mark.parametrize("clamps", [False, True])
def test_pools(kind, operator, padding, clamps):
    scale = {"scale": 0.05, "zero_point": 110}
    x = lite.fed(draws(U8, 1)[0].values(2, 9, 8, 5), **scale)
    options = {"filter": (3, 2), "strides": (2, 2), "padding": padding.replace("CAFFE", "SAME")}
    expected = reference(operator, x, out=lite.result(U8, **scale), activation=3 * clamps, **options)
    fields = {"kernelY": 3, "kernelX": 2, "strideY": 2, "strideX": 2, "padY": 1, "padX": 0, "padType": padding}
    fields |= {"outputActivationMin": 110, "outputActivationMax": 230} if clamps else {}
    check(kind, [x], expected, packed=clamps, modelFormat="TFLITE", **fields)


@pytest.mark.parametrize(("axis", "activation"), [(0, "None"), (-1, "None"), (1, "Relu")])
def test_concat(axis, activation):
    [draw] = draws(U8, 1)
    scale = {"scale": 0.05, "zero_point": 110}
    parts = [draw.input(2, 9, 8), lite.fed(draw.values(2, 9, 8), **scale), draw.input(2, 9, 8)]
    y = lite.result(U8, **scale)
    expected = reference("CONCATENATION", *parts, out=y, axis=axis).clip(110 if activation == "Relu" else 0, None)
    fields = {"inputScale": [affine(x)["scale"] for x in parts], "inputZeroPoint": [x.zero_point for x in parts]}
    fields |= {"outputQuantizedParam": affine(y), "activationType": "kTfLiteAct" + activation}
    check("QuantizedConcat", parts, expected, axis=axis, **fields)


@pytest.mark.parametrize("draw", draws(U8, 3))
def test_functions(draw):
    x, y = lite.fed(draw.all_values().reshape(2, 4, 2, 16), **draw.affine()), lite.result(U8, scale=1 / 256)
    fields = {"inputQuantizedParam": affine(x)}
    check("QuantizedLogistic", [x], reference("LOGISTIC", x, out=y), outputQuantizedParam=affine(y), **fields)
    expected = reference("DEQUANTIZE", x, out=lite.result(np.float32))
    check("Dequantize", [x], expected, modelFormat="TFLITE", type="DT_QUINT8", **fields)
    check("QuantizedReshape", [x], x.data.reshape(8, 32), dims=[8, -1], modelFormat="TFLITE")
    for packed in (False, True):
        expected = reference("SOFTMAX", x, out=y, beta=1.5)
        check("QuantizedSoftmax", [x], expected, packed=packed, beta=1.5, inputScale=affine(x)["scale"])


def test_a_converted_residual_block():
    [draw] = draws(U8, 1)
    model, x = lite.Model(), draw.input(1, 6, 6, 4, span=(2, 4))

    def convolution(x):
        weights = lite.const(draw.values(4, 3, 3, 4), scale=0.004, zero_point=128)
        bias = lite.const(lite.integers(4), scale=x.scale * weights.scale)
        return model.op("CONV_2D", x, weights, bias, out=lite.result(U8, scale=0.06, zero_point=120))

    first = convolution(x)
    model.op("ADD", first, convolution(first), out=lite.result(U8, scale=0.1, zero_point=99), activation="RELU")
    file = bytes(model)
    check_model(convert(file, "TFLITE"), [x.data], lite.Oracle(file).run([x.data]))


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"weight": [1] * 7}, "TfQuantizedConv2D"),
        ({"weight": []}, "no weights"),
        ({"bias": [1] * 3}, "TfQuantizedConv2D"),
        ({"inputQuantizedParam": {"scale": 1, "zeroPoint": 300}}, "zero point 300"),
        ({"outputQuantizedParam": {"scale": -1}}, "scale -1"),
        ({"outputQuantizedParam": {"scale": 0}}, "TfQuantizedConv2D"),
    ],
)
def test_bad_convolution(fields, complaint):
    net = Net()
    sound = {f"{name}QuantizedParam": {"scale": 1} for name in ("input", "filter", "output")}
    sound |= {"common": {"outputCount": 2}, "weight": [1] * 6}
    y = net.op(
        "TfQuantizedConv2D", [net.input(np.zeros((1, 2, 2, 3), U8), "NHWC")], "TfQuantizedConv2D", **sound | fields
    )
    with pytest.raises(tercel.Error, match=complaint):
        tercel.load(net.build(y))


@pytest.mark.parametrize("kind", ["QuantizedAdd", "QuantizedLogistic"])
def test_missing_scales(kind):
    net = Net()
    x = net.input(np.zeros((1, 2, 2, 3), U8), "NHWC")
    with pytest.raises(tercel.Error, match="scale and zero point"):
        tercel.load(net.build(net.op(kind, [x] * (1 + (kind == "QuantizedAdd")), kind)))
