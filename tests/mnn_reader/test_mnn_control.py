"""Branches, loops and tensor arrays."""

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.mnn_models import Net

X = np.arange(12, dtype=np.float32).reshape(4, 3) / 4


class Graph(Net):
    def binary(self, kind, x, y):
        return self.op("BinaryOp", [x, y], "BinaryOp", opType=kind)

    def integer(self, value):
        return self.constant(np.int32(value))

    def parameters(self, *names):
        """The inputs of a subgraph. What they declare is ignored."""
        return [self.name(self.input(np.int32([0]), dims=[-1]), name) for name in names]

    def name(self, tensor, name):
        self.names[tensor] = name
        return tensor

    def add_subgraph(self, name, graph, *outputs):
        inputs = [op["outputIndexes"][0] for op in graph.ops if op["type"] == "Input"]
        table = {"name": name, "inputs": inputs, "outputs": outputs, "tensors": graph.names, "nodes": graph.ops}
        self.fields.setdefault("subgraphs", []).append(table)

    def branch(self, condition, x, then, otherwise, **fields):
        fields |= {"then_graph": then, "else_graph": otherwise, "aliases_inputs": lists([], ["x"])}
        return self.op("If", [condition, x], "IfParam", **fields)

    def array(self, size, **fields):
        return self.op("TensorArray", [size], "TensorArray", outputs=2, **fields)[1]

    def on(self, array, kind, *inputs, **fields):
        return self.op(f"TensorArray{kind}", [array, *inputs, array], "TensorArray", **fields)


def lists(*names):
    return [{"data": each} for each in names]


def add_function(net, name, build):
    graph = Graph()
    net.add_subgraph(name, graph, build(graph, *graph.parameters("x")))


def add_twice_and_square(net):
    add_function(net, "twice", lambda g, x: g.name(g.binary("ADD", x, x), "sum"))
    add_function(net, "square", lambda g, x: g.name(g.binary("MUL", x, x), "product"))


@pytest.mark.parametrize("condition", [2, 0, -1])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("fields", [{}, {"aliases_outputs": lists(["sum", "product"])}])
def test_if(condition, is_constant, fields):
    net = Graph()
    add_twice_and_square(net)
    condition = (net.constant if is_constant else net.input)(np.int32([condition]))
    net.check(net.branch(condition, net.input(X), "twice", "square", **fields))


@pytest.mark.parametrize("condition", [0, 1])
def test_branches_that_differ_in_rank_each_take_the_rest_of_the_graph(condition):
    net = Graph()
    add_twice_and_square(net)
    add_function(net, "flat", lambda g, x: g.op("Reshape", [x], "Reshape", dims=[-1]))
    y = net.branch(net.input(np.int32([condition])), net.input(X), "twice", "flat")
    net.check(net.binary("ADD", net.op("Reshape", [y], "Reshape", dims=[2, 6]), net.input(np.float32([3]))))


def test_an_invalid_branch_only_fails_when_it_is_taken():
    net = Graph()
    add_twice_and_square(net)
    add_function(net, "misfit", lambda g, x: g.op("Reshape", [x], "Reshape", dims=[5]))
    y = net.branch(net.input(np.int32([1])), net.input(X), "twice", "misfit")
    net.check(y)
    with pytest.raises(tercel.Error, match="the branch that is taken is invalid: Reshape #1"):
        tercel.Session(tercel.load(net.build(y))).run([np.int32([0]), X])


def counted_loop(trips, starts=1, limit=99):
    """Adds x to a sum in each iteration, until the one that is numbered `limit`, and stacks the sums."""
    net, body = Graph(), Graph()
    number, _, total, x = body.parameters("i", "go", "total", "x")
    total = body.binary("ADD", total, x)
    goes_on = body.binary("LESS", number, body.integer(limit))
    net.add_subgraph("body", body, goes_on, total, x, body.binary("MUL", total, total))
    inputs = [net.input(np.int32([trips])), net.integer(starts), net.constant(X[:1]), net.input(X)]
    return net, net.op("While", inputs, "WhileParam", outputs=3, body_graph="body")


@pytest.mark.parametrize(("trips", "limit"), [(1, 99), (5, 99), (5, 2)])
def test_counted_loop(trips, limit):
    net, outputs = counted_loop(trips, limit=limit)
    net.check(*outputs)


# MNN can't stack nothing.
@pytest.mark.parametrize(("trips", "starts"), [(0, 1), (3, 0)])
def test_counted_loop_without_iterations(trips, starts):
    net, outputs = counted_loop(trips, starts)
    net.check(*outputs[:2], expected=[X[:1], X])


def conditional_loop(net, limit, variables, build, outputs):
    """`build` makes the next value of the variable "state" from the counter "i" and the variables."""
    condition, body = Graph(), Graph()
    net.add_subgraph("condition", condition, condition.binary("LESS", *condition.parameters("i", "limit")))
    i, *others = body.parameters("i", *variables)
    state = body.name(build(body, i, *others), "next")
    count = body.name(body.binary("ADD", i, body.integer([1])), "i+1")
    net.add_subgraph("body", body, state, count, body.name(body.binary("MUL", i, i), "square"))
    variables = {"i": net.integer(0), "limit": net.input(np.int32([limit]))} | variables
    return net.op(
        "While",
        variables.values(),
        "WhileParam",
        outputs=len(outputs),
        cond_graph="condition",
        body_graph="body",
        aliases_inputs=lists(*([name] for name in variables)),
        aliases_updates=lists(["next", "state"], ["i+1", "i"]),
        aliases_outputs=outputs,
    )


@pytest.mark.parametrize(("limit", "outputs"), [(0, ["state"]), (3, ["state", "i"]), (3, ["next", "square"])])
def test_conditional_loop(limit, outputs):
    net = Graph()
    variables = {"state": net.input(X), "x": net.input(X[0])}
    net.check(*conditional_loop(net, limit, variables, lambda g, _, state, x: g.binary("ADD", state, x), outputs))


@pytest.mark.parametrize(
    ("size", "fields"),
    [(4, {}), (4, {"element_shape": [3]}), (4, {"element_shape": [-1]}), (0, {"dynamic_size": True})],
)
@pytest.mark.parametrize("dims", [None, [-1, -1]])
def test_a_loop_reads_one_array_and_writes_another(size, fields, dims):
    def step(g, i, state, source):
        item = g.on(source, "Read", i)
        return g.on(state, "Write", i, g.binary("MUL", item, item))

    net = Graph()
    source = net.array(net.integer(4), identical_element_shapes=True)
    source = net.on(source, "Scatter", net.integer([3, 1, 2, 0]), net.input(X, dims=dims))
    variables = {"state": net.array(net.integer(size), identical_element_shapes=True, **fields), "source": source}
    [result] = conditional_loop(net, 4, variables, step, ["state"])
    gathered = net.on(result, "Gather", net.integer([0, 3, 1]), element_shape=[-1])
    net.check(gathered, net.on(result, "Size"))


@pytest.mark.parametrize(
    ("lengths", "fields"),
    [([1], {"keepdims": False}), ([1], {"axis": -1}), ([3], {}), ([2], {}), ([1, 3], {}), ([2, 1], {"axis": 1})],
)
def test_split_read_and_concat(lengths, fields):
    net = Graph()
    array = net.on(net.array(net.integer(1), dynamic_size=True), "Split", net.input(X), net.integer(lengths), **fields)
    joined = net.on(array, "Concat", axis=abs(fields.get("axis", 0)))
    net.check(net.on(array, "Read", net.integer(1)), net.on(array, "Size"), joined)


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(("insert_at", "erase_at"), [(0, -1), (-1, 1), (4, 0)])
@pytest.mark.parametrize("dims", [None, [-1, 3]])
def test_insert_and_erase(is_constant, insert_at, erase_at, dims):
    net = Graph()
    position = net.constant if is_constant else net.input
    array = net.array(net.integer(0), dynamic_size=True)
    array = net.on(array, "Split", net.input(X, dims=dims), net.integer([1]))
    array = net.on(array, "Insert", position(np.int32([insert_at])), net.input(-X[:1]))
    array = net.on(array, "Erase", position(np.int32([erase_at])))
    net.check(net.on(array, "Concat", axis=1), net.on(array, "Concat", axis=2, new_axis=True))


@pytest.mark.parametrize("condition", [0, 1])
def test_only_one_branch_writes_to_an_array(condition):
    """An item that was never written is zeros. In MNN it has no shape."""
    net = Graph()
    add_function(net, "leave", lambda g, x: g.op("Identity", [x]))
    add_function(net, "write", lambda g, x: g.on(x, "Write", g.integer(1), g.constant(X)))
    array = net.branch(net.input(np.int32([condition])), net.array(net.integer(2)), "leave", "write")
    net.check(net.on(array, "Read", net.integer(1)), expected=[X * (1 - condition)])


def test_written_items_keep_their_own_shapes():
    net = Graph()
    array = net.array(net.integer(1), dynamic_size=True)
    for index, item in enumerate([X, X[:1], X[:2]]):
        array = net.on(array, "Write", net.integer(index), net.input(item))
    net.check(net.on(array, "Concat"), net.on(array, "Read", net.integer(1)))
    with pytest.raises(tercel.Error, match="TensorArrayRead with items of different shapes"):
        tercel.load(net.build(net.on(array, "Read", net.input(np.int32([1])))))


def test_an_array_is_no_tensor():
    net = Graph()
    array = net.array(net.integer(2))
    with pytest.raises(tercel.Error, match="the output 't2' is a tensor array"):
        tercel.load(net.build(array))
    with pytest.raises(tercel.Error, match="BinaryOp with a tensor array as input"):
        tercel.load(net.build(net.binary("ADD", array, array)))


def test_a_position_outside_the_array_fails_the_run():
    net = Graph()
    array = net.array(net.integer(2), element_shape=[3])
    model = net.build(net.on(net.on(array, "Erase", net.input(np.int32([1]))), "Size"))
    check_model(model, [np.int32([1])], [np.int32([1])])
    with pytest.raises(tercel.Error, match="a position is outside the tensor array"):
        tercel.Session(tercel.load(model)).run([np.int32([2])])


def call_twice(callee):
    return lambda g, x: g.branch(g.integer(1), g.branch(g.integer(1), x, callee, callee), callee, callee)


@pytest.mark.parametrize(
    ("callees", "message"),
    [
        (["f0"], "subgraphs call themselves"),
        (["f9"], "there is no subgraph 'f9'"),
        ([*(f"f{i}" for i in range(1, 30)), "twice"], "too large a graph"),
    ],
)
def test_refuses_calls_without_end(callees, message):
    net = Graph()
    add_twice_and_square(net)
    for i, callee in enumerate(callees):
        add_function(net, f"f{i}", call_twice(callee))
    with pytest.raises(tercel.Error, match=message):
        tercel.load(net.build(call_twice("f0")(net, net.input(X))))


def test_lists_what_subgraphs_lack():
    net = Graph()
    add_function(net, "odd", lambda g, x: g.binary("ADD", g.op("Svd", [x]), x))
    y = net.branch(net.input(np.int32([1])), net.input(X), "odd", "odd")
    with pytest.raises(tercel.Error, match="Svd") as error:
        tercel.load(net.build(y))
    assert "If" not in str(error.value)
