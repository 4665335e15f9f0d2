"""Quantized operators and QDQ graphs, against a NumPy model of their arithmetic and against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, save

import tercel
from support.compare import WAYS_TO_RUN, check_model
from support.onnx_models import Network, check_against_onnxruntime, random, run_onnxruntime

F32 = np.float32
MICROSOFT = {"domain": "com.microsoft"}
SEEDS = range(24)


class Draw:
    """Seeded operands. Odd seeds reach the extremes; even ones don't saturate ONNX Runtime's kernels."""

    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)
        self.extreme = seed % 2 == 1
        self.dtype = self.pick(np.uint8, np.int8) if self.extreme else np.uint8
        self.weight_dtype = self.pick(np.uint8, np.int8) if self.extreme else np.int8

    def pick(self, *choices):
        return choices[self.generator.integers(len(choices))]

    def between(self, low, high, count=None):
        return self.generator.integers(low, high + 1, count).tolist()

    def integers(self, *shape, dtype=None):
        info = np.iinfo(dtype or self.dtype)
        reach = 100 if self.extreme else 0
        values = self.generator.integers(info.min - reach, info.max + reach + 1, shape)
        return np.asarray(np.clip(values, info.min, info.max), info.dtype)

    def weights(self, *shape):
        values = self.integers(*shape, dtype=self.weight_dtype)
        return values if self.extreme else np.asarray(values // 2, values.dtype)

    def scale(self, *shape, about=0.02):
        return np.asarray(about * self.generator.uniform(0.5, 2, shape), F32)

    def parameters(self, about=0.02):
        return self.scale(about=about), self.integers()

    def weight_parameters(self, channels):
        shape = self.pick((), (channels,))
        return self.scale(*shape), self.weights(*shape) * self.weight_dtype(self.extreme)

    def bias(self, channels):
        return np.array(self.between(-5000, 5000, channels), np.int32)


def along(parameter, axis, rank):
    return np.reshape(parameter, [-1 if index == axis else 1 for index in range(rank)])


def saturate(steps, zero):
    info = np.iinfo(zero.dtype)
    return np.clip(np.rint(steps).astype(np.float64) + zero, info.min, info.max).astype(zero.dtype)


def exact_sums(op_type, x, weights, **attributes):
    """Of small centred integers, which float32 holds exactly."""
    net = Network()
    y = net.add(op_type, net.input(x.astype(F32)), weights.astype(F32), **attributes)
    return run_onnxruntime(net.model(y), net.feeds)[0].astype(np.int32)


def check_within_a_step(model, feeds):
    expected = run_onnxruntime(model, feeds)
    for options in WAYS_TO_RUN.values():
        outputs = tercel.Session(tercel.load(model.SerializeToString()), **options).run(feeds)
        for actual, wanted in zip(outputs.values(), expected, strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            assert np.abs(actual.astype(int) - wanted).max() <= 1


def check_exactly(draw, net, y, expected):
    check_model(net.model(y).SerializeToString(), net.feeds, [expected], tolerance=0)
    if not draw.extreme and expected.dtype.itemsize == 1:
        check_within_a_step(net.model(y), net.feeds)


@pytest.mark.parametrize("form", ["QLinearConv", "fed", "ConvInteger", "Conv", "ConvTranspose", "float result"])
@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed, form):
    draw, net = Draw(seed), Network()
    rank, groups, depth = draw.pick(1, 2, 2), draw.pick(1, 1, 3), draw.pick(1, 2, 5)
    transposed = form == "ConvTranspose"
    filters = groups * draw.pick(1, 3, 7)
    window = {
        "group": groups,
        "strides": draw.between(1, 2, rank),
        "dilations": draw.between(1, 2, rank),
        "pads": draw.between(0, 2, 2 * rank),
    }
    x = draw.integers(draw.pick(1, 2), groups * depth, *draw.between(5, 9, rank))
    leading = (groups * depth, filters // groups) if transposed else (filters, depth)
    w = draw.weights(*leading, *draw.between(1, 3, rank))
    (x_scale, x_zero), (y_scale, y_zero) = draw.parameters(), draw.parameters(0.2)
    w_scale, w_zero = draw.weight_parameters(1 if transposed and groups > 1 else filters)
    bias, unit, axis = draw.bias(filters), x_scale * w_scale, int(transposed)
    centred = x.astype(int) - x_zero, w.astype(int) - along(w_zero, axis, w.ndim)
    sums = exact_sums("ConvTranspose" if transposed else "Conv", *centred, **window)
    biased = (sums + along(bias, 1, x.ndim)).astype(F32)
    expected = saturate(biased * along(unit / y_scale, 1, x.ndim), y_zero)

    if form == "ConvInteger":
        zeros = draw.pick(x_zero, net.input(x_zero)), draw.pick(w_zero, net.input(w_zero))
        return check_exactly(draw, net, net.add(form, net.input(x), w, *zeros, **window), sums)
    if form in ("QLinearConv", "fed"):
        operands = [x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias]
        operands = map(net.input, operands) if form == "fed" else operands
        return check_exactly(draw, net, net.add("QLinearConv", net.input(x), *operands, **window), expected)
    reals = [
        net.add("DequantizeLinear", net.input(x), x_scale, x_zero),
        net.add("DequantizeLinear", w, w_scale, w_zero, axis=axis),
        net.add("DequantizeLinear", bias, unit, axis=0),
    ]
    y = net.add("ConvTranspose" if transposed else "Conv", *reals, **window)
    if form == "float result":
        return check_exactly(draw, net, y, biased * along(unit, 1, x.ndim))
    if draw.pick(False, True):
        y = net.add("Clip", y, F32(-1), F32(6))
        expected = np.clip(expected, saturate(F32(-1) / y_scale, y_zero), saturate(F32(6) / y_scale, y_zero))
    return check_exactly(draw, net, net.add("QuantizeLinear", y, y_scale, y_zero), expected)


@pytest.mark.parametrize("form", ["QLinearMatMul", "MatMulInteger", "QGemm", "Gemm", "MatMul", "MatMulIntegerToFloat"])
@pytest.mark.parametrize("seed", SEEDS)
def test_matrix_products(seed, form):
    draw, net = Draw(seed), Network()
    rows, depth, columns = draw.between(1, 19, 3)
    x = draw.integers(*(() if "Gemm" in form else draw.pick((), (2,))), rows, depth)
    w, bias = draw.weights(depth, columns), draw.bias(columns)
    (x_scale, x_zero), (y_scale, y_zero) = draw.parameters(), draw.parameters(0.2)
    w_scale, w_zero = draw.weight_parameters(columns)
    unit = x_scale * w_scale
    sums = ((x.astype(int) - x_zero) @ (w.astype(int) - w_zero)).astype(np.int32)
    expected = saturate((sums + bias).astype(F32) * (unit / y_scale), y_zero)

    fed = net.input(x)
    if form == "MatMulInteger":
        y, expected = net.add(form, fed, draw.pick(w, w, net.input(w)), net.input(x_zero), w_zero), sums
    elif form == "MatMulIntegerToFloat":
        addend = random(columns)
        y = net.add(form, fed, w, net.input(x_scale), w_scale, net.input(x_zero), w_zero, addend, **MICROSOFT)
        expected = sums.astype(F32) * unit + addend
    elif form == "QLinearMatMul":
        y = net.add(form, fed, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero)
        expected = saturate(sums.astype(F32) * (unit / y_scale), y_zero)
    elif form == "QGemm":
        y = net.add(form, fed, x_scale, x_zero, w.T, w_scale, w_zero, bias, y_scale, y_zero, transB=1, **MICROSOFT)
    else:
        left = net.add("DequantizeLinear", fed, x_scale, x_zero)
        right = net.add("DequantizeLinear", draw.pick(w.T, net.input(w.T.copy())), w_scale, w_zero, axis=0)
        addend = draw.pick(net.add("DequantizeLinear", bias, unit, axis=0), bias.astype(F32) * unit)
        if form == "Gemm":
            y = net.add(form, left, right, addend, transB=1)
        else:
            y = net.add("Add", addend, net.add(form, left, net.add("Transpose", right)))
        y = net.add("QuantizeLinear", net.add("Relu", y), y_scale, y_zero)
        expected = np.maximum(expected, y_zero)
    check_exactly(draw, net, y, expected)


def test_zero_points_for_each_row():
    draw, net = Draw(1), Network()
    x, zeros, w = draw.integers(4, 4), draw.integers(4), draw.weights(4, 4)
    expected = (x.astype(np.int32) - zeros[:, None]) @ w.astype(np.int32)
    check_exactly(draw, net, net.add("MatMulInteger", net.input(x), w, zeros), expected)


@pytest.mark.parametrize("weight_axis", [0, 1])
@pytest.mark.parametrize("bias", [random(3), random(3) * F32(1e7)], ids=["bias", "bias beyond int32"])
def test_a_product_with_several_readers_and_weights_quantized_in_the_graph(weight_axis, bias):
    draw, net = Draw(0), Network()
    parameters = draw.scale(3), np.zeros(3, np.int8)
    w = net.add("QuantizeLinear", random(3, 3, 2, 2), *parameters, axis=weight_axis)
    w = net.add("DequantizeLinear", w, *parameters, axis=weight_axis)
    y = net.add("Conv", net.add("DequantizeLinear", net.input(draw.integers(1, 3, 5, 4)), *draw.parameters()), w, bias)
    shifted = net.add("Add", net.add("Relu", y), random(3, 1, 1))
    readers = [y, net.add("Relu", y), shifted, net.add("Add", y, random(3)), net.add("Add", y, random(3, 1, 1))]
    results = [net.add("QuantizeLinear", reader, *draw.parameters(0.1)) for reader in readers]
    check_within_a_step(net.model(*results), net.feeds)
    check_against_onnxruntime(net.model(y, shifted), net.feeds)


@pytest.mark.parametrize("seed", range(0, 8, 2))
def test_operators_that_are_defined_in_floats(seed):
    draw, net = Draw(seed), Network()
    x, other = ((net.input(draw.integers(2, 3, 5, 4)), *draw.parameters()) for _ in range(2))
    stored = draw.integers(3, 1, 4), *draw.parameters()
    window = {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "strides": [1, 2]}
    probabilities = F32(1 / 256), np.uint8(0)
    cases = [
        *(
            (name, *x, *right, *draw.parameters(), {})
            for name in ("QLinearAdd", "QLinearMul")
            for right in (other, stored)
        ),
        ("QLinearConcat", *draw.parameters(), *x, *other, {"axis": -2}),
        ("QLinearSigmoid", *x, *probabilities, {}),
        ("QLinearLeakyRelu", *x, *draw.parameters(), {"alpha": 0.3}),
        *(("QLinearSoftmax", *x, *probabilities, {"axis": 1, "opset": opset}) for opset in (11, 13)),
        *(("QLinearAveragePool", *x, *draw.parameters(), {"channels_last": last, **window}) for last in (0, 1)),
        *(("QLinearGlobalAveragePool", *x, *draw.parameters(), {"channels_last": last}) for last in (0, 1)),
    ]
    check_within_a_step(net.model(*(net.add(*case[:-1], **case[-1], **MICROSOFT) for case in cases)), net.feeds)


@pytest.mark.parametrize("x", [random(3, 9), np.abs(random(3, 9)), np.zeros((3, 9), F32)])
def test_dynamic_quantization(x):
    draw, net = Draw(0), Network()
    y = net.add("DynamicQuantizeMatMul", net.input(x), draw.weights(9, 5), draw.scale(5), None, random(5), **MICROSOFT)
    check_against_onnxruntime(net.model(y), net.feeds)


@pytest.mark.parametrize(
    ("data_type", "bits", "least"),
    [(TensorProto.INT4, 4, -8), (TensorProto.UINT4, 4, 0), (TensorProto.INT2, 2, -2), (TensorProto.UINT2, 2, 0)],
)
def test_narrow_weights_in_blocks(data_type, bits, least):
    draw, net = Draw(0), Network()
    values, zeros = (np.array(draw.between(least, least + 2**bits - 1, shape)) for shape in ((3, 5), (3, 3)))
    scales = draw.scale(3, 3)
    model = net.model(net.add("DequantizeLinear", "w", scales, "zeros", block_size=2))
    for name, array in (("w", values), ("zeros", zeros)):
        model.graph.initializer.append(helper.make_tensor(name, data_type, array.shape, array.ravel().tolist()))
    blocks = np.arange(5) // 2
    check_model(model.SerializeToString(), {}, [(values - zeros[:, blocks]).astype(F32) * scales[:, blocks]], 0)


@pytest.mark.parametrize(
    ("op_type", "scale", "message"),
    [
        ("DequantizeLinear", F32("nan"), "'v0' has the scale nan"),
        ("DequantizeLinear", np.ones(2, F32), "'v0' has 2 scales, expected 1 or 3"),
        ("DequantizeLinear", np.ones((2, 3), F32), "'v0' has scales of shape"),
        ("QuantizeLinear", F32("inf"), "'v2' has the scale inf"),
        ("QuantizeLinear", np.array([1, 0, 1], F32), "'v2' has the scale 0"),
    ],
)
def test_impossible_quantization_is_refused(op_type, scale, message):
    net = Network()
    y = net.add(op_type, net.input(random(2, 3, dtype=F32 if op_type == "QuantizeLinear" else np.uint8)), scale)
    with pytest.raises(tercel.Error, match=message):
        tercel.load(net.model(y).SerializeToString())


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_model_from_the_quantizer_of_onnxruntime(form, tmp_path):
    quantization = pytest.importorskip("onnxruntime.quantization")
    net = Network()
    x = net.add("Relu", net.add("Conv", net.input(random(1, 3, 8, 8)), random(4, 3, 3, 3), random(4)))
    x = net.add("Add", x, net.add("Sigmoid", net.add("Conv", x, random(4, 1, 3, 3), group=4, pads=[1] * 4)))
    x = net.add("Flatten", net.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    x = net.add("MatMul", net.add("Gemm", x, random(7, 36), random(7), transB=1), random(7, 5))
    source, target = tmp_path / "float.onnx", tmp_path / "quantized.onnx"
    original = net.model(x)
    original.graph.output[0].type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, [1, 5]))
    save(original, source)

    class Samples(quantization.CalibrationDataReader):
        left = iter([net.feeds])

        def get_next(self):
            return next(self.left, None)

    unsigned = quantization.QuantType.QUInt8
    if form == "dynamic":
        quantization.quantize_dynamic(source, target, weight_type=unsigned)
    else:
        options = {"activation_type": unsigned, "per_channel": True, "reduce_range": True}
        quantization.quantize_static(source, target, Samples(), quantization.QuantFormat[form], **options)
    original.ParseFromString(target.read_bytes())
    check_against_onnxruntime(original, net.feeds, tolerance=2 / 255)  # A step of a range around 0.


def test_inputs_and_outputs_tell_their_quantization():
    net = Network()
    x = net.add("DequantizeLinear", net.input(random(2, 3, dtype=np.uint8)), F32([0.5, 2]), np.uint8([1, 7]), axis=0)
    y = net.add("QuantizeLinear", x, F32(0.25), np.int8(-3))
    model = tercel.load(net.model(y).SerializeToString())
    ports = [port.quantization for port in (*model.inputs, *model.outputs)]
    assert [(list(q.scales), list(q.zero_points), q.axis) for q in ports] == [([0.5, 2], [1, 7], 0), ([0.25], [-3], 0)]
