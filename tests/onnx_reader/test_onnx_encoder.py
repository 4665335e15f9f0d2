"""A transformer encoder as PyTorch exports it, in pieces and with open sizes."""

import numpy as np
import pytest

import tercel
from support.compare import assert_close
from support.onnx_models import Network, random, run_onnxruntime, tensor_info

HEADS, HEAD_SIZE = 3, 8
WIDTH = HEADS * HEAD_SIZE
F32 = np.float32


def dense(net, x, inputs, outputs):
    seed = len(net.nodes)
    product = net.add("MatMul", x, random(inputs, outputs, seed=seed) / F32(inputs**0.5))
    return net.add("Add", random(outputs, seed=seed), product)


def layer_norm(net, x):
    centred = net.add("Sub", x, net.add("ReduceMean", x, [-1]))
    variance = net.add("ReduceMean", net.add("Pow", centred, F32(2)), [-1])
    normalized = net.add("Div", centred, net.add("Sqrt", net.add("Add", variance, F32(1e-12))))
    return net.add("Add", net.add("Mul", normalized, random(WIDTH, seed=1)), random(WIDTH, seed=2))


def attention(net, x, mask):
    def heads(order):
        split = net.add("Reshape", dense(net, x, WIDTH, WIDTH), [0, 0, HEADS, HEAD_SIZE])
        return net.add("Transpose", split, perm=order)

    scores = net.add("Div", net.add("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), F32(HEAD_SIZE**0.5))
    mixed = net.add("MatMul", net.add("Softmax", net.add("Add", scores, mask), axis=-1), heads([0, 2, 1, 3]))
    return dense(net, net.add("Reshape", net.add("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH]), WIDTH, WIDTH)


def gelu(net, x):
    gate = net.add("Add", net.add("Erf", net.add("Div", x, F32(2**0.5))), F32(1))
    return net.add("Mul", net.add("Mul", x, gate), F32(0.5))


@pytest.mark.parametrize("threads", [1, 2])
def test_one_session_serves_every_batch_and_length(threads):
    net = Network()
    x, keep = net.input(random(1, 1, WIDTH)), net.input(random(1, 1))
    names = [x, keep]
    mask = net.add("Mul", net.add("Sub", F32(1), net.add("Unsqueeze", keep, [1, 2])), np.finfo(F32).min)
    x = layer_norm(net, net.add("Add", attention(net, x, mask), x))
    x = layer_norm(net, net.add("Add", dense(net, gelu(net, dense(net, x, WIDTH, 50)), 50, WIDTH), x))
    model = net.model(x)
    model.graph.input[0].CopyFrom(tensor_info(names[0], ["batch", "length", WIDTH]))
    model.graph.input[1].CopyFrom(tensor_info(names[1], ["batch", "length"]))

    session = tercel.Session(tercel.load(model.SerializeToString()), threads=threads)
    for batch, length in [(1, 128), (3, 17), (1, 1), (2, 70), (1, 128)]:
        # The first sequence is whole, and the last of several is masked out altogether.
        lengths = np.linspace(length, 0, batch)[:, None]
        feeds = dict(zip(names, [random(batch, length, WIDTH), (np.arange(length) < lengths).astype(F32)], strict=True))
        assert_close(session.run(feeds)[x], run_onnxruntime(model, feeds)[0])
