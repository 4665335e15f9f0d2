"""IF, WHILE and STABLEHLO_COMPOSITE."""

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.tflite_flow import subgraph
from support.tflite_models import Model, Oracle, const, floats, pack, result, schema, table, weights

X = floats(2, 3)
F32, I32 = np.float32, np.int32


def applying(model, operator):
    return subgraph(model, [X], lambda g, x: [g.op(operator, x)])


def choose(graph, condition, x, then, otherwise):
    return graph.op("IF", condition, x, out=F32, then_subgraph_index=then, else_subgraph_index=otherwise)


def repeat(model, graph, times, operands, samples, step):
    """The operands after `times` calls of `step(subgraph, *operands)`."""
    samples = [I32(0), I32(0), *samples]
    condition = subgraph(model, samples, lambda g, i, n, *_: [g.op("LESS", i, n, out=bool)])
    body = subgraph(model, samples, lambda g, i, n, *rest: [g.op("ADD", i, 1), n, *step(g, *rest)])
    out = [result(x.dtype, shape=x.shape) for x in samples]
    return graph.op("WHILE", 0, times, *operands, out=out, cond_subgraph_index=condition, body_subgraph_index=body)[2:]


def composites(model, callees):
    """The file, in which each subgraph's composites call `callees[index of the subgraph]`."""
    tables = model.tables()
    (code,) = (
        i for i, x in enumerate(tables.operatorCodes) if x.builtinCode == schema.BuiltinOperator.STABLEHLO_COMPOSITE
    )
    for index, graph in enumerate(tables.subgraphs):
        for op in (op for op in graph.operators if op.opcodeIndex == code):
            op.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
            op.builtinOptions2 = table(
                "StableHLOCompositeOptions",
                name="test.block",
                decomposition_subgraph_index=callees[index],
                composite_attributes=[0],
                version=2,
            )
    return pack(tables)


def failure(file, kind):
    with pytest.raises(tercel.Error) as raised:
        tercel.load(bytes(file))
    assert raised.value.kind == kind
    return str(raised.value)


@pytest.mark.parametrize("taken", [True, False])
@pytest.mark.parametrize("source", [np.asarray, const], ids=["fed", "constant"])
def test_if(taken, source):
    model = Model()
    chosen = choose(model, source(np.array([taken])), X, applying(model, "TANH"), applying(model, "ABS"))
    model.op("ADD", chosen, 1.0)
    model.check()


@pytest.mark.parametrize("taken", [True, False])
def test_branches_of_different_shapes(taken):
    model = Model()
    doubled = subgraph(model, [X], lambda g, x: [g.op("CONCATENATION", x, x, axis=1)])
    choose(model, np.array([taken]), X, doubled, applying(model, "ABS"))
    model.check()


@pytest.mark.parametrize("times", [0, 1, 5])
def test_while_with_weights_that_pass_through(times):
    model = Model()
    matrix = weights(3, 3)

    def step(g, x, w):
        return [g.op("TANH", g.op("FULLY_CONNECTED", x, w, None)), w]

    model.outputs = repeat(model, model, np.asarray(I32(times)), [X, matrix], [X, matrix.data], step)[:1]
    model.check()
    assert tercel.load(bytes(model)).operator_counts == dict.fromkeys(
        ["ADD", "FULLY_CONNECTED", "LESS", "TANH", "WHILE"], 1
    )


def test_while_that_grows_a_tensor():
    model = Model()
    model.outputs = repeat(model, model, 3, [X], [X], lambda g, x: [g.op("CONCATENATION", x, g.op("NEG", x), axis=0)])
    model.check()


def test_nested_loops_and_branches():
    model = Model()

    def inner(g, x):
        is_large = g.op("LESS", 3.0, g.op("REDUCE_MAX", x, [0, 1]), out=bool)
        return [choose(g, is_large, x, applying(model, "TANH"), applying(model, "EXP"))]

    model.outputs = repeat(model, model, 2, [X], [X], lambda g, x: repeat(model, g, 3, [g.op("NEG", x)], [X], inner))
    model.check()


def test_composite():
    def block(g, x, y):
        return [g.op("MUL", x, g.op("LOGISTIC", y))]

    model, plain = Model(), Model()
    x, y = model.input(X), plain.input(X)
    model.op("STABLEHLO_COMPOSITE", model.op("STABLEHLO_COMPOSITE", x, weights(2, 3)), x)
    block(plain, *block(plain, y, weights(2, 3)), y)
    check_model(composites(model, {0: subgraph(model, [X, X], block)}), [X], Oracle(bytes(plain)).run([X]))


def test_unsupported_operators_inside_are_listed_once_with_the_others():
    model = Model()
    choose(model, np.array([True]), model.op("Outer", X), applying(model, "Then"), applying(model, "Else"))
    repeat(model, model, 3, [X], [X], lambda g, x: [g.op("Body", x, out=result(F32, shape=(4, 3)))])
    words = model.input(np.uint8([0]), type="STRING")
    choose(model, np.array([True]), words, applying(model, "Hidden"), applying(model, "ABS"))
    assert failure(model, "unsupported") == (
        "unsupported operators: Body, Else, Hidden, IF on STRING tensors, Outer, Then"
    )


def test_malformed_calls():
    def calling(index, condition=True):
        model = Model()
        choose(model, np.array([condition]), X, applying(model, "ABS"), index(model))
        return failure(model, "invalid_model")

    assert "refers to subgraph 7, but has 2" in calling(lambda _: 7)
    assert "a subgraph calls itself" in calling(lambda _: 0)
    assert "takes 2 inputs, but is given 1" in calling(lambda m: subgraph(m, [X, X], lambda g, x, y: [x]))
    assert "but a branch has 2" in calling(lambda m: subgraph(m, [X], lambda g, x: [x, x]))
    assert "expected one bool" in calling(lambda _: 1, condition=F32(1))


@pytest.mark.parametrize(("depth", "calls", "cause"), [(40, 1, "over the limit nesting=32"), (20, 2, "too large")])
def test_calls_are_bounded(depth, calls, cause):
    def call(g, x):
        for _ in range(calls):
            x = g.op("STABLEHLO_COMPOSITE", x, custom_options=[0] * 200)  # These use up the allowance sooner.
        return [x]

    model = Model()
    call(model, model.input(X))
    for _ in range(depth):
        subgraph(model, [X], call)
    applying(model, "ABS")
    assert cause in failure(composites(model, range(1, depth + 2)), "limit_exceeded")
