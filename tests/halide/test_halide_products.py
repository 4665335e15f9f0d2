"""Compiled convolutions and matrix products against the reference kernels."""

import platform

import numpy as np
import pytest

from support.compiled import check_compiled, check_network
from support.onnx_models import Network, random
from support.tflite_models import Model, const, fed, result
from support.tflite_quantized import I8, I16, U8, Draw


def test_float_convolutions(build_dir, tmp_path):
    net = Network()

    def conv(x, weights, op="Conv", fed=False, **attributes):
        filters = weights[0] if op == "Conv" else weights[1] * attributes.get("group", 1)
        values = random(*weights)
        return net.add(op, net.input(random(*x)), net.input(values) if fed else values, random(filters), **attributes)

    residual = net.add("Add", conv((1, 16, 13, 13), (70, 16, 3, 3), pads=[1] * 4), net.input(random(1, 70, 13, 13)))
    outputs = [
        net.add("Relu", residual),
        conv((2, 3, 9, 5), (5, 3, 3, 2), strides=[2, 3], dilations=[1, 2], pads=[0, 2, 1, 1], fed=True),
        conv((1, 6, 17), (18, 2, 3), group=3, pads=[2, 0]),
        conv((1, 2, 4, 5, 3), (1, 2, 2, 3, 2), strides=[1, 2, 1]),
        conv((2, 20, 9, 11), (20, 1, 3, 3), group=20, pads=[1] * 4),
        conv((1, 3, 8, 9), (6, 1, 2, 3), group=3, strides=[2, 2], dilations=[3, 2], pads=[2, 1, 0, 3], fed=True),
        conv((2, 4, 5, 3), (4, 17, 3, 2), "ConvTranspose", strides=[2, 3], pads=[1, 0, 0, 1], output_padding=[1, 0]),
        conv((1, 4, 7), (4, 3, 3), "ConvTranspose", group=2, strides=[3], dilations=[2], fed=True),
    ]
    check_network(build_dir, tmp_path, net, outputs)


def test_matrix_products(build_dir, tmp_path):
    net = Network()

    def product(a, b, dtype=np.float32):
        return net.add("MatMul", net.input(random(*a, dtype=dtype)), net.input(random(*b, dtype=dtype)))

    large = net.input(random(3, 4, dtype=np.int32) * 200_000_000)
    outputs = [
        net.add("Gemm", net.input(random(1, 300)), random(130, 300), random(130), transB=1),
        net.add("MatMul", net.input(random(3, 2, 5)), random(3, 5, 4)),
        product((2, 1, 17, 6), (3, 6, 19)),
        product((2, 0), (0, 3)),
        product((2, 3), (3, 5), np.float64),
        net.add("MatMul", large, random(4, 2, dtype=np.int32) * 1_000_003),
    ]
    check_network(build_dir, tmp_path, net, outputs)


# The first has dot products of bytes if the machine does. The second has narrow vectors, and pairs of int16.
@pytest.mark.parametrize("target", ["host", "x86-64-linux-sse41"])
def test_integer_products(build_dir, tmp_path, target):
    if target != "host" and platform.machine() != "x86_64":
        pytest.skip("needs an x86 processor")
    net, signed, unsigned = Network(), Draw(I8, 1), Draw(U8, 2)

    def product(op, x, weights, weight_zero, fed=False, **attributes):
        zeros = x.dtype.type(7), np.asarray(weight_zero, weights.dtype)
        return net.add(op, net.input(x), net.input(weights) if fed else weights, *zeros, **attributes)

    outputs = [
        product("ConvInteger", signed.values(1, 3, 6, 9), signed.values(35, 3, 3, 3), 0, pads=[1] * 4),
        product("ConvInteger", unsigned.values(1, 10, 4, 3), unsigned.values(8, 5, 1, 2), unsigned.values(8), group=2),
        product("ConvInteger", unsigned.values(1, 19, 5, 6), signed.values(19, 1, 3, 3), -3, group=19, pads=[1] * 4),
        product("MatMulInteger", signed.values(2, 3, 9), unsigned.values(9, 20), 200),
        product("MatMulInteger", unsigned.values(5, 7), signed.values(7, 18), signed.values(18), fed=True),
    ]
    check_network(build_dir, tmp_path, net, outputs, "--target", target)


def test_requantized_products(build_dir, tmp_path):
    model = Model()

    def add(operator, dtype, x_shape, weights_shape, axis=0, first=None, **options):
        draw, channels = Draw(dtype, len(model.inputs)), weights_shape[axis]
        x = fed(draw.values(*x_shape), scale=0.5, zero_point=0 if dtype == I16 else 9)
        if dtype == U8:
            weights = const(draw.values(*weights_shape), scale=np.float32(0.01), zero_point=97)
        else:
            scales = np.linspace(0.005, 0.02, channels, dtype=np.float32)
            weights = const(Draw(I8, 0).values(*weights_shape), scale=scales, zero_point=0, quantized_axis=axis)
        offsets = draw.random.integers(-9000, 9000, channels).astype(np.int64 if dtype == I16 else np.int32)
        bias = const(offsets, scale=0.5 * weights.scale)
        out = result(dtype, scale=np.sqrt(np.prod(weights_shape) / channels), zero_point=x.zero_point)
        operands = (x, weights, bias) if first is None else (first, weights, x, bias)
        model.op(operator, *operands, out=out, **options)

    add("CONV_2D", U8, (1, 9, 8, 3), (40, 3, 3, 3), strides=[2, 2], padding="SAME")
    add("DEPTHWISE_CONV_2D", I8, (1, 7, 10, 21), (1, 3, 3, 21), 3, strides=[2, 2], padding="SAME", depth_multiplier=1)
    add("TRANSPOSE_CONV", I8, (1, 3, 4, 5), (6, 3, 3, 5), first=[1, 6, 8, 6], strides=[2, 2], padding="SAME")
    add("CONV_2D", I16, (1, 4, 4, 6), (17, 2, 2, 6), padding="VALID")
    add("FULLY_CONNECTED", I16, (2, 1200), (9, 1200))  # Its sums could overflow int32.
    check_compiled(build_dir, tmp_path, bytes(model), model.samples)
