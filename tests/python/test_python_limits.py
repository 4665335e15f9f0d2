"""Limits, timeouts and cancelling."""

import threading

import numpy as np
import pytest

import tercel
from support import tflite_models
from support.tiny_models import COUNTING_LOOP, from_text

ZERO = np.zeros(1, np.float32)
FOREVER = np.int64(2**40)
FILL = from_text("g (int64[1] n) => (float y) { all = ConstantOfShape(n) e = Exp(all) y = ReduceSum<keepdims=0>(e) }")


@pytest.fixture(autouse=True)
def usual_limits():
    before = tercel.limits()
    yield
    for name, value in before.items():
        tercel.set_limit(name, value)


@pytest.fixture(params=[False, True], ids=["fast", "reference"])
def open_session(request):
    return lambda contents: tercel.Session(tercel.load(contents), threads=2, reference=request.param)


def refusal(call, kind="limit_exceeded"):
    with pytest.raises(tercel.Error) as caught:
        call()
    assert caught.value.kind == kind
    return str(caught.value)


def test_the_usual_limits():
    limits = tercel.limits()
    assert 2**28 < limits.pop("memory") < 2**50
    assert limits == {
        "tensor_bytes": 2**30,
        "nodes": 2_000_000,
        "nesting": 32,
        "loop_iterations": 10_000_000,
        "unpacked_bytes": 2**31,
    }


def test_a_tensor_that_the_data_makes_too_large(open_session):
    session = open_session(FILL)
    assert "over the limit tensor_bytes=1073741824" in refusal(lambda: session.run([np.array([2**28 + 1])]))
    assert session.run([np.array([1000])])["y"] == 1000


def test_inputs_and_weights_may_be_larger_than_the_limit_for_tensors(open_session):
    tercel.set_limit("tensor_bytes", 16)
    session = open_session(from_text("g (float[N] x) => (double[N] y) { r = Relu(x) y = Cast<to=11>(r) }"))
    assert session.run([np.ones(1000, np.float32)])["y"].sum() == 1000


def test_a_session_outlives_a_lack_of_memory(open_session):
    session = open_session(FILL)
    tercel.set_limit("memory", 2**29)
    assert "over the limit memory=536870912" in refusal(lambda: session.run([np.array([2**28])]))
    assert session.run([np.array([1000])])["y"] == 1000


def test_freed_memory_no_longer_counts(open_session):
    tercel.set_limit("memory", 2**29)
    for _ in range(40):
        assert open_session(FILL).run([np.array([2**22])])["y"] == 2**22


def test_too_many_nodes():
    model = tflite_models.Model()
    x = model.input(ZERO)
    for _ in range(11):
        x = model.op("SIN", x)
    model.outputs = [x]
    tercel.set_limit("nodes", 11)
    tercel.load(bytes(model))
    tercel.set_limit("nodes", 10)
    assert "over the limit nodes=10" in refusal(lambda: tercel.load(bytes(model)))


def test_nesting():
    def branches(depth):
        if depth == 0:
            return "y0 = Neg(x)"
        then = f"t () => (float[1] y{depth - 1}) {{ {branches(depth - 1)} }}"
        return f"y{depth} = If(c) <then_branch = {then}, else_branch = e () => (float[1] z) {{ z = Abs(x) }}>"

    contents = from_text(f"g (bool c, float[1] x) => (float[1] y8) {{ {branches(8)} }}")
    tercel.set_limit("nesting", 8)
    assert tercel.Session(tercel.load(contents)).run([np.True_, ZERO + 1])["y8"] == -1
    tercel.set_limit("nesting", 7)
    assert "over the limit nesting=7" in refusal(lambda: tercel.load(contents))


def test_loop_iterations(open_session):
    session = open_session(COUNTING_LOOP)
    tercel.set_limit("loop_iterations", 100)
    assert "over the limit loop_iterations=100" in refusal(lambda: session.run([ZERO, np.int64(101)]))
    assert session.run([ZERO, np.int64(100)])["y"] == 100


def test_a_timeout_holds_for_one_run(open_session):
    tercel.set_limit("loop_iterations", 2**60)
    session = open_session(COUNTING_LOOP)
    assert refusal(lambda: session.run([ZERO, FOREVER], timeout=1e-6), "cancelled").startswith("the run took more")
    assert session.run([ZERO, np.int64(1000)])["y"] == 1000
    for timeout in (0, -1, float("nan")):
        assert "expected a timeout" in refusal(
            lambda t=timeout: session.run([ZERO, FOREVER], timeout=t), "invalid_input"
        )


def from_ones(operator, *shapes):
    """Its operands have these shapes, if the input is 1, and are small if it is 0."""
    lines = [
        f"few{i} = Constant<value_ints={[min(size, 2) for size in shape]}>() many{i} = Constant<value_ints={shape}>() "
        f"shape{i} = Where(large, many{i}, few{i}) x{i} = Expand(one, shape{i})"
        for i, shape in enumerate(shapes)
    ]
    return from_text(f"g (bool large, float one) => (float y) {{ {' '.join(lines)} z = {operator} y = ReduceMax(z) }}")


# Each would take an hour or so if it were not stopped.
@pytest.mark.parametrize(
    ("operator", "shapes", "small_answer"),
    [
        ("Conv(x0, x1)", [[1, 4, 2000, 2000], [64, 4, 500, 500]], 8),
        ("Conv<group=2>(x0, x1)", [[1, 2, 4000, 4000], [2, 1, 2000, 2000]], 4),
    ],
)
def test_a_timeout_ends_one_long_operator(open_session, operator, shapes, small_answer):
    session, one = open_session(from_ones(operator, *shapes)), np.float32(1)
    assert refusal(lambda: session.run([np.True_, one], timeout=1), "cancelled").startswith("the run took more")
    assert session.run([np.False_, one])["y"] == small_answer


def test_another_thread_cancels_a_run(open_session):
    tercel.set_limit("loop_iterations", 2**60)
    session = open_session(COUNTING_LOOP)
    ended = threading.Event()

    def keep_cancelling():
        while not ended.wait(0.01):
            session.cancel()

    canceller = threading.Thread(target=keep_cancelling)
    canceller.start()
    try:
        assert refusal(lambda: session.run([ZERO, FOREVER]), "cancelled") == "the run was cancelled"
    finally:
        ended.set()
        canceller.join()
    session.cancel()
    assert session.run([ZERO, np.int64(3)])["y"] == 3
