"""Large graphs, and long lives."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tercel
from support.onnx_models import Network, random
from support.tiny_models import from_text


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("start", ["input", "constant"])
def test_100_000_operators_in_a_row_need_little_stack(start):
    network = Network()
    x = network.input(np.ones(100, np.float32))
    y = x if start == "input" else np.ones(100, np.float32)
    for _ in range(50_000):
        y = network.add("Abs", network.add("Neg", y))
    contents = network.model(network.add("Add", x, y)).SerializeToString()

    def run():
        model = tercel.load(contents)
        return [tercel.Session(model, reference=slow).run(network.feeds).popitem()[1] for slow in (False, True)]

    usual = threading.stack_size(256 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            np.testing.assert_array_equal(pool.submit(run).result(), np.full((2, 100), 2))
    finally:
        threading.stack_size(usual)


def test_memory_stays_flat_over_100_000_runs():
    session = tercel.Session(tercel.load(from_text("g (float[64] x) => (float[64] y) { e = Exp(x) y = Softmax(e) }")))
    x = random(64)

    def run(count):
        for _ in range(count):
            session.run([x])
        return resident_bytes()

    warm = run(1000)
    assert run(100_000) - warm < 1 << 20


def test_memory_stays_flat_over_1000_changes_of_shape():
    network = Network()
    x = network.input(random(1, 8, 1, 1))
    model = network.model(network.add("Relu", network.add("Conv", x, random(16, 8, 3, 3), pads=[1] * 4)))
    for axis in (2, 3):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"side{axis}"
    session = tercel.Session(tercel.load(model.SerializeToString()))
    # The largest first, since the working memory grows to that.
    shapes = [(1, 8, height, width) for height in range(40, 0, -1) for width in range(35, 0, -1)]

    def run(some):
        for shape in some:
            session.run([np.ones(shape, np.float32)])
        return resident_bytes()

    with_a_full_cache = run(shapes[:400])
    assert run(shapes[400:]) - with_a_full_cache < 1 << 20
