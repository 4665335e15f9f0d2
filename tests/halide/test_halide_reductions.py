"""Compiled poolings, reductions, normalisations and resizings."""

import numpy as np

from support.compiled import check_compiled, check_network
from support.onnx_models import Network, random
from support.tflite_models import Model, fed, floats, result
from support.tflite_quantized import I8, I16, U8, Draw
from tflite_reader.test_tflite_recurrent import BATCH, FEATURES, integer_lstm


def check_model(build_dir, folder, model):
    check_compiled(build_dir, folder, bytes(model), model.samples)


def with_extremes(*shape):
    """The first rows hold NaN in two places, each infinity, and nothing but -inf."""
    x = random(*shape)
    rows = x.reshape(-1, shape[-1])
    rows[0, 0], rows[1, -2], rows[2, 1], rows[3, -1], rows[4] = np.nan, np.nan, np.inf, -np.inf, -np.inf
    return x


def test_windows(build_dir, tmp_path):
    model, bytes_, shorts = Model(), Draw(I8, 0), Draw(I16, 0)
    image = fed(with_extremes(2, 19, 17, 70))
    model.op("MAX_POOL_2D", image, filter=(3, 3), padding="SAME")
    model.op("AVERAGE_POOL_2D", image, filter=(3, 2), strides=(2, 1), padding="SAME")
    model.op("MAX_POOL_2D", bytes_.input(1, 9, 9, 3), filter=(2, 2), strides=(2, 2), padding="SAME")
    model.op("AVERAGE_POOL_2D", bytes_.input(1, 4, 6, 40), filter=(4, 3), padding="VALID")
    model.op("AVERAGE_POOL_2D", shorts.input(1, 5, 20, 1), filter=(2, 4), padding="SAME")
    model.op("LOCAL_RESPONSE_NORMALIZATION", image, radius=2, bias=1.0, alpha=0.1, beta=0.75)
    model.op("LOCAL_RESPONSE_NORMALIZATION", floats(1, 2, 3, 3), radius=5, bias=2.0, alpha=0.5, beta=0.5)
    model.op("LOCAL_RESPONSE_NORMALIZATION", with_extremes(1, 2, 3, 20), radius=1, bias=0.5, alpha=1.0, beta=1.3)
    model.op("LOCAL_RESPONSE_NORMALIZATION", floats(1, 1, 2, 9), radius=1, bias=-9.0, alpha=0.2, beta=3.0)
    check_model(build_dir, tmp_path, model)


def test_windows_of_other_ranks_and_running_totals(build_dir, tmp_path):
    net = Network()
    line, rows = net.input(random(1, 5, 21)), net.input(with_extremes(6, 40))
    outputs = [
        net.add("MaxPool", line, kernel_shape=[3], dilations=[2], pads=[2, 1], strides=[2], ceil_mode=1),
        net.add("AveragePool", line, kernel_shape=[4], pads=[1, 1], strides=[3], ceil_mode=1, count_include_pad=1),
        net.add("AveragePool", net.input(random(1, 8, 3, 4, 5)), kernel_shape=[2, 2, 3]),
        net.add("CumSum", rows, 1, exclusive=1),
        net.add("CumSum", net.input(random(18, 9, dtype=np.int32) << 27), 0, reverse=1, exclusive=1),
        net.add("CumProd", line, 1, reverse=1),
        net.add("LogCumSumExp", rows, axis=0),
    ]
    check_network(build_dir, tmp_path, net, outputs)


def test_reductions(build_dir, tmp_path):
    net = Network()
    x, integers = net.input(with_extremes(3, 5, 37)), net.input(random(4, 3, 20, dtype=np.int32) << 27)
    ties = net.input(random(9, 33, dtype=np.int8))
    outputs = [
        net.add("ReduceSum", x, [0, 2]),
        net.add("ReduceMean", x, [1]),
        net.add("ReduceMean", net.input(random(300, 400) + 100)),
        net.add("ReduceMax", x, [2]),
        net.add("ReduceMin", x, [0]),
        net.add("ReduceProd", x, [-1]),
        net.add("ReduceProd", net.input(random(9, 3, dtype=np.int8).astype(np.float16)), [1]),
        net.add("ReduceMean", net.input(random(3, 18, dtype=np.uint64) << np.uint64(59)), [1]),
        net.add("ReduceSum", integers, [2]),
        net.add("ReduceMean", integers, [0, 1]),
        net.add("ReduceMin", net.input(random(20, 2, dtype=bool)), [1]),
        net.add("ReduceMax", net.input(random(3, 0)), [1]),
        net.add("ArgMax", x, axis=2),
        net.add("ArgMin", ties, axis=0),
        net.add("ArgMax", ties, axis=1, select_last_index=1),
    ]
    check_network(build_dir, tmp_path, net, outputs)


def test_normalisations(build_dir, tmp_path):
    net = Network()
    rows, block = net.input(with_extremes(70, 1001) * 30), net.input(random(3, 5, 18) + 5)
    outputs = [
        net.add("Softmax", rows),
        net.add("Softmax", net.input(with_extremes(41, 2))),
        net.add("Softmax", net.input(random(1, 20, 1, 1, dtype=np.float64)), axis=1),
        net.add("LogSoftmax", block, axis=1),
        net.add("LogSoftmax", net.input(np.float32([[0, -20] + [-np.inf] * 15]))),
        net.add("LayerNormalization", block, random(5, 18), random(5, 18, seed=1), axis=1),
        net.add("RMSNormalization", net.input(random(10, 6)), random(6)),
    ]
    check_network(build_dir, tmp_path, net, outputs)


def test_quantized_rows(build_dir, tmp_path):
    model, signed, unsigned, shorts = Model(), Draw(I8, 1), Draw(U8, 2), Draw(I16, 3)
    model.op("SOFTMAX", unsigned.input(20, 1001), beta=1.0, out=result(U8, scale=2**-8))
    model.op("SOFTMAX", unsigned.input(2, 5000, span=(0.5, 1)), beta=1.0, out=result(U8, scale=2**-8))
    model.op("SOFTMAX", signed.input(99, 3), beta=0.7, out=result(I16, scale=2**-16, zero_point=-(2**15)))
    model.op("SOFTMAX", shorts.input(50, 21), beta=1.0, out=result(I16, scale=2**-15))
    model.op("LOG_SOFTMAX", signed.input(200, 19, span=(2, 9)), out=result(I8, scale=2**-4, zero_point=127))
    model.op("L2_NORMALIZATION", signed.input(60, 17), out=result(I8, scale=2**-7))
    model.op("L2_NORMALIZATION", unsigned.input(90, 2), out=result(U8, scale=2**-7, zero_point=128))
    model.op("MEAN", signed.input(2, 7, 7, 40), [1, 2], out=result(I8, scale=0.01, zero_point=3))
    model.op("SUM", unsigned.input(9, 33), [1], out=result(U8, scale=9.0, zero_point=100))
    factors = fed(signed.values(30, 2, 2), scale=0.01, zero_point=5)
    model.op("REDUCE_PROD", factors, [1, 2], out=result(I8, scale=0.004, zero_point=-9))
    model.op("SOFTMAX", floats(3, 18), beta=-2.0)
    check_model(build_dir, tmp_path, model)


def test_resizing(build_dir, tmp_path):
    model, image = Model(), fed(with_extremes(2, 5, 7, 10))
    model.op("RESIZE_NEAREST_NEIGHBOR", image, [11, 7], half_pixel_centers=True)
    model.op("RESIZE_BILINEAR", image, [9, 4], align_corners=True)
    for dtype in (U8, I8, I16):
        model.op("RESIZE_BILINEAR", Draw(dtype, 0).input(1, 5, 6, 9), [10, 17], half_pixel_centers=True)
    check_model(build_dir, tmp_path, model)


def test_fixed_layer_norm(build_dir, tmp_path):
    """Only an integer LSTM has it."""
    model, file = integer_lstm("LSTM", floats(BATCH, FEATURES), 0, norms=True)
    compiled = check_compiled(build_dir, tmp_path, file, model.samples)
    assert "fixed_reductions.layer_norm" in (compiled / "pipelines.py").read_text()
