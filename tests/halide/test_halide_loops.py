"""Recurrent layers, loops, branches and state in compiled models."""

import ctypes
import json

import numpy as np
import pytest
from onnx import parser

import tercel
from support.compare import assert_close
from support.compiled import check_compiled, command, succeeds
from support.onnx_models import Network, random
from support.tflite_flow import assign, handle, initializer, read
from support.tflite_models import Model, fed, floats, result, variable, weights

STEPS, FEATURES, UNITS = 4, 3, 5


def parse(text):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]>\n{text}').SerializeToString()


def test_recurrent_layers(build_dir, tmp_path):
    net, outputs = Network(), []

    def layer(kind, batch=2, dtype=np.float32, given=lambda array: array, has_bias=True, **attributes):
        directions = 2 if attributes.get("direction") == "bidirectional" else 1
        rows = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * UNITS
        x = net.input(random(STEPS, batch, FEATURES, dtype=dtype))
        w, r, b = (random(directions, *s, dtype=dtype) / 2 for s in ((rows, FEATURES), (rows, UNITS), (2 * rows,)))
        h = net.input(random(directions, batch, UNITS, dtype=dtype))
        y = net.add(kind, x, w, given(r), given(b) if has_bias else None, None, h, hidden_size=UNITS, **attributes)
        last = [f"{y}_h", f"{y}_c"][: 2 if kind == "LSTM" else 1]
        net.nodes[-1].output.extend(last)
        outputs.extend([y, *last])

    layer("LSTM", direction="bidirectional")
    layer("LSTM", batch=1, has_bias=False)
    layer("GRU")
    layer("GRU", linear_before_reset=1, direction="reverse")
    layer("RNN", activations=["Relu"], given=net.input)
    layer("RNN", dtype=np.float64)
    check_compiled(build_dir, tmp_path, net.model(*outputs).SerializeToString(), net.feeds.values())


def test_loops_and_branches(build_dir, tmp_path):
    # The body reads `early` before it makes temporaries of its own, and a and b trade places.
    model = parse("""g (float[N, 8] x, bool flag, int64 n) => (float[N, 8] a, float[N, 8] b, float[5, N, 8] stack,
            float[N, 8] chosen, float[N, 8] other, float[N, 8] last)
        <int64 five = {5}, int64 two = {2}, int64 many = {100}, bool yes = {1}> {
        early = Relu(x)
        a, b, stack = Loop (five, yes, x, x) <body = b (int64 i, bool go, float[N, 8] u, float[N, 8] v)
                => (bool on, float[N, 8] v2, float[N, 8] u2, float[N, 8] item) {
            on = Identity(go)
            t = Add(u, early)
            item = Loop (two, yes, t) <body = c (int64 j, bool go2, float[N, 8] p) => (bool on2, float[N, 8] q) {
                on2 = Identity(go2)
                q = Add(p, v)
            }>
            v2 = Add(item, t)
            u2 = Identity(u)
        }>
        chosen = If (flag) <then_branch = t () => (float[N, 8] r) { r = Add(a, b) },
                            else_branch = e () => (float[N, 8] r) { r = Identity(x) }>
        unflagged = Not(flag)
        other = If (unflagged) <then_branch = t () => (float[N, 8] r) { r = Add(a, b) },
                                else_branch = e () => (float[N, 8] r) { r = Identity(x) }>
        last = Loop (many, flag, x) <body = w (int64 k, bool go, float[N, 8] y) => (bool on, float[N, 8] z) {
            on = Less(k, n)
            z = Add(y, x)
        }>
    }""")
    check_compiled(build_dir, tmp_path, model, [random(3, 8), np.array(True), np.array(2)])


def test_a_branch_that_does_not_suit_the_shapes_fails_only_when_taken(build_dir, tmp_path):
    model = parse("""g (float[N] x, bool flag) => (float[?] y) <float[3] three = {1, 2, 3}> {
        y = If (flag) <then_branch = t () => (float[3] r) { r = Add(x, three) },
                       else_branch = e () => (float[N] r) { r = Relu(x) }>
    }""")
    compiled = check_compiled(build_dir, tmp_path, model, [random(4), np.array(False)])
    np.savez(tmp_path / "taken.npz", x=random(4), flag=True)
    done = command(build_dir, "run", compiled, tmp_path / "taken.npz")
    assert (done.returncode, "can't be broadcast" in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("trips", "step"), [("n", "z = Relu(y)"), ("five", "z = Concat <axis = 0> (y, y)")], ids=["counted", "growing"]
)
def test_loops_whose_results_have_no_fixed_shape_are_refused(build_dir, tmp_path, trips, step):
    (tmp_path / "model").write_bytes(
        parse(f"""g (float[2] x, int64 n) => (float[?] last, float[?, 2] stack) <int64 five = {{5}}> {{
        last, stack = Loop ({trips}, , x) <body = b (int64 i, bool go, float[?] y)
                => (bool on, float[?] z, float[2] item) {{ on = Identity(go) {step} item = Identity(x) }}>
    }}""")
    )
    done = command(build_dir, "compile", tmp_path / "model", "--output", tmp_path / "compiled")
    assert done.returncode == 1
    assert "Loop" in done.stderr and "depends on data" in done.stderr
    assert not (tmp_path / "compiled").exists()


class Caller:
    """Calls a compiled model's function, as a C program would."""

    def __init__(self, folder):
        manifest = json.loads((folder / "tercel.json").read_text())
        name = manifest["name"]
        self.function = getattr(ctypes.CDLL(folder / "build" / f"lib{name}.so"), f"{name}_run")
        self.function.restype = ctypes.c_char_p
        self.state, self.workspace = (self.aligned(manifest[key]) for key in ("state_bytes", "workspace_bytes"))

    @staticmethod
    def aligned(size):
        memory = np.zeros(size + 64, np.uint8)
        return memory[-memory.ctypes.data % 64 :][:size]

    def run(self, inputs, outputs):
        self.workspace[:] = 0xFF
        arrays = [*inputs, *outputs, self.state, self.workspace]
        assert self.function(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), 1) is None


def test_state_lasts_between_runs_until_it_is_zeroed(build_dir, tmp_path):
    model = Model()
    model.op("CALL_ONCE", out=[], init_subgraph_index=initializer(model, a=[1.0, 2.0], b=[3.0, 4.0], c=[5.0, 6.0]))
    handles = [handle(model, name) for name in "abc"]
    a, b, c = (read(model, each, (2,)) for each in handles)
    total = model.op("ADD", b, model.input(floats(2)), out=result(np.float32, shape=(2,)))
    assign(model, handles[0], total)
    assign(model, handles[1], a)
    gates = [weights(UNITS, size, seed=seed) for size in (FEATURES, UNITS) for seed in range(4)]
    biases = [weights(UNITS, seed=seed) for seed in range(4)]
    states = [variable("float32", (1, UNITS)) for _ in range(2)]
    operands = [fed(floats(1, STEPS, FEATURES)), *gates, *[None] * 3, *biases, None, None, *states]
    model.outputs = [a, c, total, model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, activation="TANH", cell_clip=0.7)]
    (tmp_path / "model").write_bytes(bytes(model))
    succeeds(build_dir, "compile", tmp_path / "model", "--output", tmp_path / "compiled")

    caller = Caller(tmp_path / "compiled")
    for _ in range(2):
        session = tercel.Session(tercel.load(bytes(model)), reference=True)
        caller.state[:] = 0
        for seed in range(4):
            inputs = [floats(*sample.shape, seed=seed) for sample in model.samples]
            expected = list(session.run(inputs).values())
            outputs = [np.full_like(values, np.nan) for values in expected]
            caller.run(inputs, outputs)
            for actual, values in zip(outputs, expected, strict=True):
                assert_close(actual, values)
