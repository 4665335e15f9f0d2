"""Subgraphs, variables and signatures for the models of `tflite_models`."""

import numpy as np

import tercel
from support.compare import WAYS_TO_RUN, assert_close
from support.tflite_models import Model, Oracle, floats, result


def subgraph(model, samples, build):
    """The index of a new subgraph, whose outputs are `build(subgraph, *inputs)`. A sample of None is a handle."""
    made = model.subgraph()
    inputs = [made.input(np.int32(0), type="RESOURCE") if x is None else made.input(x) for x in samples]
    made.outputs = list(build(made, *inputs))
    return made.index


def handle(graph, name, container=""):
    return graph.op("VAR_HANDLE", out="RESOURCE", container=container, shared_name=name)


def read(graph, variable, shape, dtype=np.float32):
    return graph.op("READ_VARIABLE", variable, out=result(dtype, shape=shape))


def assign(graph, variable, value):
    graph.op("ASSIGN_VARIABLE", variable, value, out=[])


def initializer(model, **values):
    """The index of a subgraph for CALL_ONCE that gives the named variables these values."""
    made = model.subgraph()
    for name, value in values.items():
        assign(made, handle(made, name), value)
    return made.index


def accumulator():
    """The signature `add` adds x to a total that starts at [1, 2], and `scaled` gives the total times a factor."""
    model = Model()
    first = initializer(model, total=[1.0, 2.0])
    other = model.subgraph()
    for graph, operator, name in ((model, "ADD", "x"), (other, "MUL", "factor")):
        graph.op("CALL_ONCE", out=[], init_subgraph_index=first)
        total = handle(graph, "total")
        operands = read(graph, total, (2,)), graph.input(floats(2), name=name)
        graph.outputs = [graph.op(operator, *operands, out=result(np.float32, shape=(2,), name="y"))]
        if graph is model:
            assign(graph, total, graph.outputs[0])
    model.signatures = {"add": model, "scaled": other}
    return model


def check_runs(file, runs, tolerance=1e-5, ways=WAYS_TO_RUN):
    """Holds successive runs against the interpreter's, and again after a reset. Returns the interpreter's outputs."""
    interpreter = Oracle(file).interpreter
    interpreter.allocate_tensors()
    expected = []
    for inputs in runs:
        for port, array in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(port["index"], array)
        interpreter.invoke()
        expected.append([interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()])

    model = tercel.load(file)
    for way in ways:
        session = tercel.Session(model, **WAYS_TO_RUN[way])
        for stage in ("new", "reset"):
            for number, (inputs, wanted) in enumerate(zip(runs, expected, strict=True)):
                for actual, array in zip(session.run(inputs).values(), wanted, strict=True):
                    assert_close(actual, array, tolerance, f"run {number} ({way}, {stage})")
                    actual.fill(99)  # A result is the caller's own, even if it is also the state.
            session.reset()
    return expected
