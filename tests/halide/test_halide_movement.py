"""Compiled operators that rearrange elements, against the reference kernels."""

import numpy as np

from support.compiled import check_network
from support.onnx_models import Network, random


def test_regular_patterns(build_dir, tmp_path):
    net = Network()
    x, small = net.input(random(3, 5, 19)), net.input(random(4, 21, 3, dtype=np.int8))
    outputs = [
        net.add("Transpose", x, perm=[2, 0, 1]),
        net.add("Transpose", net.input(random(3, 40, 2, dtype=bool)), perm=[2, 1, 0]),
        net.add("Slice", x, *np.int64([[1], [3], [0]])),
        net.add("Slice", x, *np.int64([[-1, 2], [-99, 17], [1, 2], [-2, 3]])),
        net.add("Concat", x, net.input(random(3, 0, 19)), random(3, 2, 19), axis=1),
        net.add("Concat", small, small, axis=2),
        net.add("Expand", net.input(random(5, 1, dtype=np.float16)), np.int64([2, 5, 11])),
        net.add("Pad", small, np.int64([1, -2, 0, 0, 3, 2]), net.input(np.int8(7))),
        net.add("Pad", net.input(random(0, 3)), np.int64([1, 0, 1, 1])),
        *(net.add("Pad", x, np.int64([0, 9, -3, 2, -1, 4]), mode=mode) for mode in ("edge", "reflect", "wrap")),
    ]
    check_network(build_dir, tmp_path, net, outputs)


def test_picking_by_index(build_dir, tmp_path):
    net = Network()
    x = net.input(random(4, 6, 11))
    outputs = [
        net.add("Gather", x, net.input(np.int64([[0, -1], [5, -6]])), axis=1),
        net.add("Gather", x, net.input(np.int32(-2)), axis=2),
        net.add("GatherND", x, net.input(np.int64([[3, -1], [0, 2], [-4, 5]]))),
        net.add("GatherND", x, net.input(np.int64([[1], [0], [5], [-2]])), batch_dims=1),
        net.add("GatherElements", x, net.input(random(4, 2, 11, dtype=np.int64) % 6), axis=1),
    ]
    check_network(build_dir, tmp_path, net, outputs)
