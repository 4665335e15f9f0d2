"""The quantized operators in their TENSORFLOW form, against TensorFlow: MNN has a kernel only for Dequantize."""

import numpy as np
import pytest

import tercel
from support.mnn_models import Net, with_unknown_value
from support.tensorflow_oracle import Quantized, raw_op
from support.tflite_models import floats, integers

MODES = ["MIN_COMBINED", "MIN_FIRST", "SCALED"]
RANGES = [(-1.3, 2.9), (0.0, 6.0), (-4.0, 3.96875), (0.5, 7.0), (-3.0, -0.25)]
both_ways = pytest.mark.parametrize("fed", [False, True], ids=["constant", "fed"])


def all_of(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return integers(*shape, low=limits.min, high=limits.max, dtype=dtype, seed=seed)


class Pair:
    """Builds a graph and has TensorFlow compute it along the way. A tensor is its index and its contents."""

    def __init__(self, fed=False):
        self.net = Net()
        self.fed = fed
        self.results = []

    def input(self, values):
        return self.net.input(values, "NHWC"), values

    def given(self, values):
        return self.input(values) if self.fed else (self.net.constant(values, "NHWC"), values)

    def range(self, low, high):
        return [self.given(np.array(end, np.float32)) for end in (low, high)]

    def op(self, name, inputs, attributes=None, kind=None, table=None, **fields):
        """`inputs` has the names of TensorFlow's arguments, in order. Those that begin with "_" are not quantized."""

        def argument(key, tensor):
            if isinstance(tensor, list):
                return [argument(key, part) for part in tensor]
            return tensor[1] if key[0] == "_" or tensor[1].dtype.kind == "f" else Quantized(tensor[1])

        arguments = {key.lstrip("_"): argument(key, tensor) for key, tensor in inputs.items()}
        expected = raw_op(name, **arguments, **attributes or {})
        indices = [part[0] for tensor in inputs.values() for part in (tensor if isinstance(tensor, list) else [tensor])]
        outputs = self.net.op(kind or name, indices, table or name, outputs=len(expected), **fields)
        results = list(zip(outputs, expected, strict=True))
        self.results += results
        return results

    def check(self):
        indices, expected = zip(*self.results, strict=True)
        self.net.check(*indices, expected=list(expected), tolerance=0)

    def quantize(self, x, low, high, dtype="quint8", mode="MIN_FIRST", rounding="HALF_AWAY_FROM_ZERO"):
        inputs = {"input": x, "min_range": low, "max_range": high}
        attributes = {"T": dtype, "mode": mode, "round_mode": rounding}
        return self.op("QuantizeV2", inputs, attributes, type=f"DT_{dtype.upper()}", mode=mode, roundMode=rounding)

    def dequantize(self, x, low, high, mode="MIN_FIRST"):
        inputs = {"input": x, "min_range": low, "max_range": high}
        return self.op("Dequantize", inputs, {"mode": mode}, mode=mode, type=f"DT_Q{x[1].dtype.name.upper()}")

    def convolve(self, x, weights, strides=(1, 1), padding="SAME"):
        inputs = {"input": x[0], "filter": weights[0], "min_input": x[1], "max_input": x[2]}
        inputs |= {"min_filter": weights[1], "max_filter": weights[2]}
        height, width, _, count = weights[0][1].shape
        common = {"kernelY": height, "kernelX": width, "strideY": strides[0], "strideX": strides[1]}
        common |= {"padMode": padding, "outputCount": count}
        attributes = {"strides": [1, *strides, 1], "padding": padding}
        return self.op("QuantizedConv2D", inputs, attributes, "TfQuantizedConv2D", "TfQuantizedConv2D", common=common)

    def requantize(self, x, low, high, wanted=None):
        inputs = {"input": x, "input_min": low, "input_max": high}
        wanted = wanted or self.op("RequantizationRange", inputs)
        inputs |= {"requested_output_min": wanted[0], "requested_output_max": wanted[1]}
        return self.op("Requantize", inputs, {"out_type": "quint8"})

    def bias_add(self, x, bias):
        inputs = {"input": x[0], "bias": bias[0], "min_input": x[1], "max_input": x[2]}
        return self.op("QuantizedBiasAdd", inputs | {"min_bias": bias[1], "max_bias": bias[2]}, {"out_type": "qint32"})

    def relu(self, name, x, low, high):
        inputs = {"features": x, "min_features": low, "max_features": high}
        return self.op(name, inputs, {"out_type": "q" + x[1].dtype.name}, kind="RasterDiff")


@both_ways
@pytest.mark.parametrize("dtype", ["quint8", "qint8", "quint16", "qint16", "qint32"])
@pytest.mark.parametrize(
    ("mode", "rounding"), [*((mode, "HALF_AWAY_FROM_ZERO") for mode in MODES), ("SCALED", "HALF_TO_EVEN")]
)
def test_quantize_and_dequantize(mode, rounding, dtype, fed):
    pair = Pair(fed)
    values = np.concatenate([floats(1000, low=-5, high=8), np.arange(-260, 260, dtype=np.float32) / 64])
    for low, high in [*RANGES, (0.0, 0.0), (0.0, 255 / 32)]:
        # TensorFlow's conversion of 2^31 to int32 is undefined.
        x = values if dtype != "qint32" else values.clip(None, max(high, 0) * 0.999 - 1e-3)
        pair.dequantize(*pair.quantize(pair.input(x), *pair.range(low, high), dtype, mode, rounding), mode)
    pair.check()


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST"])
def test_ties_to_even_in_the_modes_where_tensorflow_refuses_them(mode):
    net, x = Net(), np.arange(511, dtype=np.float32) / 2
    inputs = [net.input(x), net.constant(np.float32(0)), net.constant(np.float32(255))]
    y = net.op("QuantizeV2", inputs, "QuantizeV2", type="DT_QUINT8", mode=mode, roundMode="HALF_TO_EVEN")
    net.check(y, expected=[np.rint(x).astype(np.uint8)])


@pytest.mark.parametrize("mode", MODES)
def test_dequantize_of_any_range(mode):
    pair = Pair()
    for dtype in (np.uint8, np.int8, np.int32):
        for ends in [*RANGES, (2.0, 2.0)]:
            pair.dequantize(pair.input(all_of(dtype, 300)), *pair.range(*ends), mode)
    pair.check()


@both_ways
@pytest.mark.parametrize(("strides", "padding"), [((1, 1), "SAME"), ((2, 2), "SAME"), ((2, 2), "VALID")])
def test_convolution(strides, padding, fed):
    pair = Pair(fed)
    for x_range, weight_range in zip(RANGES[:4], RANGES[::-1], strict=False):
        x = pair.input(all_of(np.uint8, 2, 8, 7, 5)), *pair.range(*x_range)
        pair.convolve(x, (pair.given(all_of(np.uint8, 3, 2, 5, 9)), *pair.range(*weight_range)), strides, padding)
    pair.check()


@both_ways
@pytest.mark.parametrize("depthwise", [False, True])
def test_convolution_with_weights_in_its_table(depthwise, fed):
    x, weights = all_of(np.uint8, 1, 6, 6, 3), all_of(np.uint8, 3, 3, 3, 2)
    ranges = dict(zip(["min_input", "max_input", "min_filter", "max_filter"], [-1.3, 2.9, -0.4, 0.3], strict=True))

    def convolve(part):
        factors = {"input": Quantized(x[..., part]), "filter": Quantized(weights[:, :, part])}
        return raw_op("QuantizedConv2D", **factors, **ranges, strides=[1] * 4, padding="SAME")

    parts = [convolve([channel]) for channel in range(3)] if depthwise else [convolve(slice(None))]
    pair = Pair(fed)
    inputs = [pair.input(x)[0], *(pair.given(np.array(end, np.float32))[0] for end in ranges.values())]
    common = {"kernelY": 3, "kernelX": 3, "padMode": "SAME", "outputCount": 2 * len(parts)}
    kind = "QuantizedDepthwiseConv2D" if depthwise else "TfQuantizedConv2D"
    outputs = pair.net.op(kind, inputs, "TfQuantizedConv2D", outputs=3, common=common, weight=weights.ravel())
    pair.net.check(*outputs, expected=[np.concatenate([part[0] for part in parts], 3), *parts[0][1:]], tolerance=0)


@both_ways
@pytest.mark.parametrize("flip_a", [False, True])
@pytest.mark.parametrize("flip_b", [False, True])
def test_matmul(flip_a, flip_b, fed):
    pair = Pair(fed)
    a, b = all_of(np.uint8, 7, 33), all_of(np.uint8, 33, 18)
    for a_range, b_range in zip(RANGES, RANGES[1:] + RANGES[:1], strict=True):
        inputs = {"a": pair.input(a.T.copy() if flip_a else a), "b": pair.given(b.T.copy() if flip_b else b)}
        inputs |= zip(["min_a", "max_a", "min_b", "max_b"], pair.range(*a_range) + pair.range(*b_range), strict=True)
        attributes = {"transpose_a": flip_a, "transpose_b": flip_b}
        pair.op("QuantizedMatMul", inputs, attributes, "RasterAndInterpolate", transposeA=flip_a, transposeB=flip_b)
    pair.check()


@both_ways
def test_requantize(fed):
    pair = Pair(fed)
    for ends in [(-4000.0, 4000.0), (-1000.0, 3000.0), (0.0, 10.0)]:
        for x in (all_of(np.int32, 500), integers(500, low=-(10**6), high=10**6), integers(9, low=5, high=10**5)):
            pair.requantize(pair.input(x), *pair.range(*ends))
            pair.requantize(pair.input(x), *pair.range(*ends), pair.range(-1.1, 1.7))
    pair.requantize(pair.input(all_of(np.int32, 9)), *pair.range(-1, 1), pair.range(0, 0))
    pair.check()


@both_ways
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_bias_add(dtype, fed):
    pair = Pair(fed)
    for ends in RANGES:
        x = pair.input(all_of(dtype, 2, 3, 5, 11)), *pair.range(*ends)
        pair.bias_add(x, (pair.given(all_of(dtype, 11)), *pair.range(-0.7, 3.1)))
    pair.check()


def test_bias_in_the_table():
    pair, bias = Pair(), all_of(np.uint8, 11)
    x = pair.input(all_of(np.uint8, 4, 11)), *pair.range(-1.3, 2.9)
    expected = [values for _, values in pair.bias_add(x, (pair.given(bias), *pair.range(-2, 3)))]
    fields = {"bias": bias, "min": -2, "max": 3, "inputType": "DT_QUINT8", "outputType": "DT_QINT32"}
    outputs = pair.net.op("QuantizedBiasAdd", [index for index, _ in x], "QuantizedBiasAdd", outputs=3, **fields)
    pair.net.check(*outputs, expected=expected, tolerance=0)


@both_ways
@pytest.mark.parametrize("shapes", [((9, 31), (9, 31)), ((9, 31), (31,)), ((1,), (300,)), ((300,), ()), ((1,), (1,))])
def test_add(shapes, fed):
    pair = Pair(fed)
    for ends in RANGES:
        inputs = {"x": pair.input(all_of(np.uint8, *shapes[0])), "y": pair.input(all_of(np.uint8, *shapes[1], seed=1))}
        inputs |= zip(["min_x", "max_x", "min_y", "max_y"], pair.range(*ends) + pair.range(-0.7, 3.1), strict=True)
        pair.op("QuantizedAdd", inputs)
    pair.check()


@both_ways
@pytest.mark.parametrize("name", ["QuantizedRelu", "QuantizedRelu6"])
def test_relu(name, fed):
    pair = Pair(fed)
    for dtype in (np.uint8, np.int32):
        for ends in [*RANGES, (-20.0, 30.0)]:
            pair.relu(name, pair.input(all_of(dtype, 300)), *pair.range(*ends))
    pair.check()


@pytest.mark.parametrize("name", ["QuantizedAvgPool", "QuantizedMaxPool"])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_pools(name, padding):
    pair = Pair(fed=True)
    for taps, strides in [((3, 2), (1, 2)), ((7, 7), (3, 3)), ((40, 36), (1, 1)), ((32, 32), (9, 9))]:
        for values in (all_of(np.uint8, 1, 40, 36, 5), np.full((1, 40, 36, 1), 255, np.uint8)):
            inputs = dict(
                zip(["input", "min_input", "max_input"], [pair.input(values), *pair.range(-1, 2)], strict=True)
            )
            attributes = {"ksize": [1, *taps, 1], "strides": [1, *strides, 1], "padding": padding}
            fields = {"kernelY": taps[0], "kernelX": taps[1], "strideY": strides[0], "strideX": strides[1]}
            pair.op(name, inputs, attributes, padType=padding, type="DT_QUINT8", **fields)
    pair.check()


@both_ways
@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_concat_and_reshape(dtype, fed):
    pair = Pair(fed)
    for ranges in (RANGES[:3], [(-2.0, 2.0), (-1.0, 1.0)], [(0.5, 7.0), (1.0, 2.0)]):
        mins, maxes = zip(*(pair.range(*ends) for ends in ranges), strict=True)
        axis = np.array(1, np.int32)
        inputs = {"_concat_dim": (pair.net.constant(axis), axis)}
        inputs["values"] = [pair.input(all_of(dtype, 2, 20 + i, 3)) for i in range(len(ranges))]
        y, low, high = pair.op("QuantizedConcat", inputs | {"input_mins": list(mins), "input_maxes": list(maxes)})
        shape = np.array([-1, 6], np.int32)
        inputs = {"tensor": y, "_shape": (pair.net.constant(shape), shape), "input_min": low, "input_max": high}
        pair.op("QuantizedReshape", inputs)
    pair.check()


def test_a_layer_whose_ranges_follow_from_its_input():
    pair, values = Pair(), floats(1, 9, 9, 8)
    x = pair.input(values)
    ends = pair.net.op("QuantizeMaxMin", [x[0]], "QuantizeMaxMin", outputs=2)
    ends = list(zip(ends, [values.min(), values.max()], strict=True))
    pair.results += ends
    weights = pair.given(all_of(np.uint8, 3, 3, 8, 16)), *pair.range(-0.4, 0.3)
    y = pair.requantize(*pair.convolve(pair.quantize(x, *ends), weights))
    y = pair.requantize(*pair.bias_add(y, (pair.given(all_of(np.uint8, 16)), *pair.range(-1, 1))))
    pair.dequantize(*pair.relu("QuantizedRelu6", *y))
    pair.check()


@pytest.mark.parametrize(
    ("ends", "fields", "complaint"),
    [
        ([1, -1], {}, "can't quantize from 1 to -1"),
        ([[1, 2], 3], {}, "QuantizeV2"),
        ([0], {}, "input 2 is missing"),
        ([0, 1], {"type": "DT_FLOAT"}, "can't quantize to float32"),
    ],
)
def test_bad_quantization(ends, fields, complaint):
    net = Net()
    inputs = [net.input(floats(4)), *(net.constant(np.float32(end)) for end in ends)]
    model = net.build(net.op("QuantizeV2", inputs, "QuantizeV2", **{"type": "DT_QUINT8"} | fields))
    with pytest.raises(tercel.Error, match=complaint):
        tercel.load(model)


@pytest.mark.parametrize(
    ("kind", "field", "known", "complaint"),
    [
        ("QuantizeV2", "mode", MODES[1:], "the mode 99"),
        ("QuantizedAvgPool", "padType", ["SAME", "VALID"], "the padding 99"),
    ],
)
def test_unknown_values(kind, field, known, complaint):
    def build(name):
        net = Net()
        inputs = [net.input(floats(1, 2, 2, 1)), net.constant(np.float32(0)), net.constant(np.float32(1))]
        return net.build(net.op(kind, inputs, kind, type="DT_QUINT8", **{field: name}))

    with pytest.raises(tercel.Error, match=complaint):
        tercel.load(with_unknown_value(*map(build, known)))
