"""Variables and signatures."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tercel
from support.compare import WAYS_TO_RUN, assert_close
from support.tflite_flow import accumulator, assign, check_runs, handle, initializer, read, subgraph
from support.tflite_models import Model, Oracle, const, floats, integers, pack, result, single, variable, weights

RECORDED = Path(__file__).parents[3] / "shared/models/tflite"
RUNS = 20
X = floats(2, 3)
STREAM = [[floats(2, 3, seed=seed)] for seed in range(RUNS)]


def starting_with(**values):
    model = Model()
    model.op("CALL_ONCE", out=[], init_subgraph_index=initializer(model, **values))
    return model


def blend(graph, total, x):
    """Updates the variable, and returns its new value."""
    blended = graph.op("ADD", graph.op("MUL", read(graph, total, X.shape), 0.5), x)
    assign(graph, total, blended)
    return blended


def test_a_variable_tensor_starts_at_its_zero_point():
    single("ADD", X, variable(np.float32, X.shape)).check()
    single("DEQUANTIZE", variable(np.int8, (3,), scale=0.5, zero_point=-7), out=np.float32).check()
    single("DEQUANTIZE", variable(np.uint8, (3,), scale=0.5, zero_point=7), out=np.float32).check()


def test_a_result_that_is_also_the_state():
    model = starting_with(total=weights(2, 3))
    model.outputs = [blend(model, handle(model, "total"), X)]
    check_runs(bytes(model), STREAM)


def test_a_delay_line_keeps_no_view_of_the_input():
    model = starting_with(last=weights(2, 3))
    model.outputs = [read(model, handle(model, "last"), X.shape)]
    assign(model, handle(model, "last"), X)
    check_runs(bytes(model), STREAM)
    for options in WAYS_TO_RUN.values():
        session, buffer = tercel.Session(tercel.load(bytes(model)), **options), X.copy()
        session.run([buffer])
        buffer.fill(0)
        assert_array_equal(*session.run([buffer]).values(), X)


def test_variables_go_by_container_and_name():
    model = starting_with(ab=weights(2, 3))
    assign(model, handle(model, "ab", "other"), X)
    assign(model, handle(model, "b", "a"), model.op("NEG", model.inputs[0]))
    model.outputs = [read(model, handle(model, *key), X.shape) for key in (("ab",), ("ab", "other"), ("b", "a"))]
    check_runs(bytes(model), STREAM[:2])


def test_a_variable_that_grows():
    model = starting_with(history=const(X))
    history = handle(model, "history")
    longer = model.op("CONCATENATION", read(model, history, ()), X, axis=0)  # Only then does TFLite resize it.
    assign(model, history, longer)
    model.outputs = [model.op("SUM", longer, [0])]
    check_runs(bytes(model), STREAM)


@pytest.mark.parametrize("passed", [True, False], ids=["handle passed", "handle made inside"])
def test_variables_in_a_branch(passed):
    model = starting_with(a=weights(2, 3), b=const(X))

    def branch(name):
        return subgraph(
            model, [X, None], lambda g, x, a: [blend(g, a if passed and name == "a" else handle(g, name), x)]
        )

    x = model.input(X)
    is_positive = model.op("LESS", 0.0, model.op("SUM", x, [0, 1]), out=bool)
    branches = {"then_subgraph_index": branch("a"), "else_subgraph_index": branch("b")}
    chosen = model.op("IF", is_positive, x, handle(model, "a"), out=np.float32, **branches)
    model.outputs = [chosen, *(read(model, handle(model, name), X.shape) for name in "ab")]
    check_runs(bytes(model), STREAM)


def test_variables_in_a_loop_and_its_condition():
    model = starting_with(total=weights(2, 3), checks=[0])

    def goes_on(g, i, *_):
        assign(g, handle(g, "checks"), g.op("ADD", read(g, handle(g, "checks"), (1,), np.int32), 1))
        return [g.op("LESS", i, 3, out=bool)]

    samples = [np.int32(0), X, None]
    subgraphs = {
        "cond_subgraph_index": subgraph(model, samples, goes_on),
        "body_subgraph_index": subgraph(model, samples, lambda g, i, x, v: [g.op("ADD", i, 1), blend(g, v, x), v]),
    }
    out = [np.int32, result(np.float32, shape=X.shape), "RESOURCE"]
    _, x, _ = model.op("WHILE", 0, X, handle(model, "total"), out=out, **subgraphs)
    checks = read(model, handle(model, "checks"), (1,), np.int32)
    model.outputs = [x, read(model, handle(model, "total"), X.shape), checks]
    assert check_runs(bytes(model), STREAM)[-1][2] == 4 * RUNS


@pytest.mark.parametrize("options", WAYS_TO_RUN.values(), ids=WAYS_TO_RUN)
def test_signatures_share_variables(options):
    file = bytes(accumulator())
    model, interpreter = tercel.load(file), Oracle(file).interpreter
    session, bystander = tercel.Session(model, **options), tercel.Session(model, **options)
    for seed in range(RUNS):
        key, name = ("scaled", "factor") if seed % 3 == 0 else ("add", "x")
        inputs = {name: floats(2, seed=seed)}
        assert_close(session.run(inputs, key)["y"], interpreter.get_signature_runner(key)(**inputs)["y"])
    assert bystander.run([np.float32([1, 1])], signature="scaled")["y"].tolist() == [1, 2]


@pytest.mark.parametrize("options", WAYS_TO_RUN.values(), ids=WAYS_TO_RUN)
def test_reading_a_variable_that_was_never_assigned(options):
    model = Model()
    model.outputs = [read(model, handle(model, "v"), X.shape)]
    setter = model.subgraph()
    assign(setter, handle(setter, "v"), X)
    model.signatures = {"set": setter}
    session = tercel.Session(tercel.load(bytes(model)), **options)
    for _ in range(2):
        with pytest.raises(tercel.Error, match=r"READ_VARIABLE #1.*read before it is assigned"):
            session.run([])
        assert session.run([X], "set") == {}
        assert_array_equal(*session.run([]).values(), X)
        session.reset()


def test_signatures_have_their_own_names_and_order():
    model = Model()
    a, b = model.input(X, name="a"), model.input(floats(3), name="b")
    model.outputs = [model.op("SUB", a, b), model.op("NEG", b)]
    model.signatures = {"z": model, "stale": model, "a": model}
    tables = model.tables()
    first, stale, _ = tables.signatureDefs
    first.inputs.reverse()
    first.outputs.reverse()
    for alias, name in zip(first.inputs + first.outputs, ["right", "left", "negative", "difference"], strict=True):
        alias.name = name
    stale.inputs[0].tensorIndex = 2

    loaded = tercel.load(pack(tables))
    assert [signature.name for signature in loaded.signatures] == ["z", "a"]
    assert [(port.name, port.shape) for port in loaded.signatures[0].inputs] == [("right", (3,)), ("left", (2, 3))]
    assert [port.name for port in loaded.inputs] == ["a", "b"]
    outputs = tercel.Session(loaded).run([b.data, X], "z")
    assert list(outputs) == ["negative", "difference"]
    assert_array_equal(outputs["difference"], X - b.data)
    with pytest.raises(tercel.Error, match="there is no signature 'stale': the model has 'z', 'a'"):
        tercel.Session(loaded).run([], "stale")

    stale.subgraphIndex = 1
    with pytest.raises(tercel.Error, match="refers to subgraph 1"):
        tercel.load(pack(tables))


@pytest.mark.parametrize("name", ["micro-wake-word-vad-int8", "lyra-decoder-mixed", "keyword-svdf-int8"])
def test_recorded_models_over_successive_runs(name):
    folder = RECORDED / name
    if not folder.exists():
        pytest.skip("the recorded models are not beside the checkout")
    with np.load(folder / "input.npz") as archive:
        (x,) = archive.values()
    noise = {"low": x.min(), "high": x.max(), "dtype": x.dtype}
    draw = floats if x.dtype.kind == "f" else integers
    runs = [[draw(*x.shape, seed=seed, **noise)] for seed in range(RUNS)]
    tolerance = json.loads((folder / "case.json").read_text()).get("tolerance", 0)
    check_runs((folder / "model.tflite").read_bytes(), runs, tolerance, ways=["1 thread"])
