"""LSTM, RNN and SVDF against TFLite, over successive runs."""

import itertools

import numpy as np
import pytest

import tercel
from support.circle_models import circle
from support.compare import WAYS_TO_RUN, assert_close, check_model
from support.onnx_models import run_onnxruntime, single_node
from support.tflite_models import Oracle, const, fed, floats, integers, pack, result, single, table, variable

RUNS = 20
STEPS, BATCH, FEATURES, CELLS, PROJECTED = 3, 2, 5, 6, 4
ACTIVATIONS = ["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]
KINDS = ["float", "symmetric", "asymmetric"]


def sample_like(array, run):
    if array.dtype.kind == "f":
        return floats(*array.shape, seed=run) * (run != 3)
    limits = np.iinfo(array.dtype)
    return integers(*array.shape, low=limits.min, high=limits.max, dtype=array.dtype, seed=run)


def check_runs(model, file=None, oracle=None):
    file = file or bytes(model)
    oracle = oracle or Oracle(file).run
    loaded = tercel.load(file)
    runs = [[sample_like(x, run + 100 * index) for index, x in enumerate(model.samples)] for run in range(RUNS)]
    expected = [np.stack(output) for output in zip(*map(oracle, runs), strict=True)]
    assert all(len(np.unique(output)) > 1 for output in expected)
    for way, options in WAYS_TO_RUN.items():
        session = tercel.Session(loaded, **options)
        outputs = zip(*(session.run(inputs).values() for inputs in runs), strict=True)
        for actual, wanted in zip(outputs, expected, strict=True):
            assert_close(np.stack(actual), wanted, label=way)


class Parts:
    """Draws the operands of a layer of one of `KINDS`, or of the kind "integer"."""

    def __init__(self, kind="float", seed=0):
        self.kind = kind
        self.seeds = itertools.count(1000 * seed)
        self.options = {"asymmetric_quantize_inputs": kind == "asymmetric"}

    def floats(self, *shape):
        return const(floats(*shape, low=-0.5, high=0.5, seed=next(self.seeds)))

    def integers(self, *shape, dtype=np.int8, limit=127, span=0.5):
        seed = next(self.seeds)
        scale = span / limit * floats(low=0.7, high=1.3, seed=seed)
        return const(integers(*shape, low=-limit, high=limit, dtype=dtype, seed=seed), scale=scale)

    def weights(self, *shape):
        return self.floats(*shape) if self.kind == "float" else self.integers(*shape)

    def wide(self, *shape, span=0.5):
        return self.integers(*shape, dtype=np.int16, limit=32767, span=span)

    def bias(self, size):
        return self.integers(size, dtype=np.int32, limit=5000) if self.kind == "integer" else self.floats(size)

    def gates(self, draw, *shape, coupled=False):
        return [None if coupled else draw(*shape), *(draw(*shape) for _ in range(3))]

    def lstm(self, coupled=False, peepholes=False, projection=0, projection_bias=False, diagonal=False):
        """The 17 weights and biases of one direction."""
        recurrent = (self.floats, CELLS) if diagonal else (self.weights, CELLS, projection or CELLS)
        peephole = self.wide if self.kind == "integer" else self.weights
        return [
            *self.gates(self.weights, CELLS, FEATURES, coupled=coupled),
            *self.gates(*recurrent, coupled=coupled),
            *(self.gates(peephole, CELLS, coupled=coupled)[:3] if peepholes else [None] * 3),
            *self.gates(self.bias, CELLS, coupled=coupled),
            self.weights(projection, CELLS) if projection else None,
            self.bias(projection) if projection_bias else None,
        ]


def state(size):
    return variable("float32", (BATCH, size))


def sequence(time_major, seed=0):
    return floats(*((STEPS, BATCH) if time_major else (BATCH, STEPS)), FEATURES, seed=seed)


def lstm_states(variant):
    return [state(variant.get("projection") or CELLS), state(CELLS)]


def lstm_operands(parts, x, norms=False, **variant):
    scales = parts.gates(parts.floats, CELLS, coupled=variant.get("coupled")) if norms else []
    return [x, *parts.lstm(**variant), *lstm_states(variant), *scales]


VARIANTS = [
    {},
    {"coupled": True},
    {"peepholes": True},
    {"projection": PROJECTED},
    {"coupled": True, "peepholes": True, "projection": PROJECTED, "projection_bias": True},
]
WITH_NORMS = [*VARIANTS, {"norms": True}, {**VARIANTS[-1], "norms": True}]
CLIPS = {"cell_clip": 0.7, "proj_clip": 0.3}


@pytest.mark.parametrize(
    ("kind", "variant"),
    [*(("float", variant) for variant in WITH_NORMS), *itertools.product(KINDS[1:], [{}, WITH_NORMS[-1]])],
    ids=str,
)
def test_lstm(kind, variant):
    parts = Parts(kind)
    options = {"activation": "TANH", **parts.options}
    check_runs(single("LSTM", *lstm_operands(parts, floats(BATCH, FEATURES), **variant), **options, **CLIPS))
    for time_major, clips in ((False, {}), (True, CLIPS)):
        operands = lstm_operands(parts, sequence(time_major), **variant)
        check_runs(single("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, time_major=time_major, **options, **clips))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(activation):
    parts = Parts()
    if activation not in ("NONE", "SIGN_BIT"):  # One is refused, and with the other all outputs are 0.
        check_runs(single("LSTM", *lstm_operands(parts, floats(BATCH, FEATURES)), activation=activation, cell_clip=2))
    check_runs(single("UNIDIRECTIONAL_SEQUENCE_RNN", sequence(False), *rnn_operands(parts), activation=activation))
    check_runs(single("SVDF", *svdf_operands(parts, 2), rank=2, activation=activation))


@pytest.mark.parametrize("kind", ["float", "symmetric"])
def test_diagonal_recurrent_weights(kind):
    operands = lstm_operands(Parts(kind), sequence(False), diagonal=True)
    check_runs(single("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, activation="TANH", diagonal_recurrent_tensors=True))


@pytest.mark.parametrize("variant", [{}, {"peepholes": True}], ids=str)
def test_steps_may_change(variant):
    operands = lstm_operands(Parts(), fed(sequence(False), open_axes=(1,)), **variant)
    file = bytes(single("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, activation="TANH"))
    model = tercel.load(file)
    for steps in (1, 7):
        inputs = [floats(BATCH, steps, FEATURES)]
        assert_close(*tercel.Session(model).run(inputs).values(), *Oracle(file).run(inputs))


def outputs_of(merge_outputs):
    return {"merge_outputs": merge_outputs, "out": ["float32"] * (1 if merge_outputs else 2)}


def check_directions(make, time_major, trusted_layout):
    """Holds `make(time_major)` against TFLite's results in the layout that it gets right."""
    model = make(time_major)
    if trusted_layout in (None, time_major):
        return check_runs(model)
    twin = Oracle(bytes(make(trusted_layout)))

    def swapped(arrays):
        return [array.swapaxes(0, 1).copy() for array in arrays]

    return check_runs(model, oracle=lambda inputs: swapped(twin.run(swapped(inputs))))


@pytest.mark.parametrize("time_major", [False, True])
class TestBothDirections:
    """An auxiliary input is either weighted for both directions, or the input of the backward one."""

    @pytest.mark.parametrize(
        ("kind", "auxiliary", "variant"),
        [
            ("float", None, {}),
            ("float", "weighted", {"coupled": True}),
            ("float", "weighted", VARIANTS[-1]),
            ("float", "backward", {}),
            ("symmetric", "weighted", {}),
            ("asymmetric", "backward", VARIANTS[-1]),
        ],
    )
    def test_lstm(self, time_major, kind, auxiliary, variant):
        def make(time_major):
            parts = Parts(kind)
            operands = [sequence(time_major), *parts.lstm(**variant), *parts.lstm(**variant)]
            operands += [*lstm_states(variant), *lstm_states(variant), sequence(time_major, 1) if auxiliary else None]
            for _ in range(2):
                weights = parts.gates(parts.weights, CELLS, FEATURES, coupled=variant.get("coupled"))
                operands += weights if auxiliary == "weighted" else [None] * 4
            options = {"time_major": time_major, **outputs_of(bool(variant)), **CLIPS, **parts.options}
            return single("BIDIRECTIONAL_SEQUENCE_LSTM", *operands, activation="TANH", **options)

        # Batch major and with coupled gates, TFLite's results vary from process to process.
        check_directions(make, time_major, True if variant else None)

    # Time major, TFLite's hybrid kernel goes over the sequence once for each step. Batch major, its float kernel
    # gives the backward direction the wrong input.
    @pytest.mark.parametrize(
        ("kind", "auxiliary", "trusted_layout"),
        [
            ("float", None, None),
            ("float", "weighted", None),
            ("float", "backward", True),
            ("symmetric", "weighted", False),
            ("asymmetric", None, False),
        ],
    )
    def test_rnn(self, time_major, kind, auxiliary, trusted_layout):
        def make(time_major):
            parts = Parts(kind)
            operands = [sequence(time_major), *rnn_operands(parts), *rnn_operands(parts)]
            operands += [sequence(time_major, 1) if auxiliary else None]
            operands += [parts.weights(CELLS, FEATURES) if auxiliary == "weighted" else None for _ in range(2)]
            options = {"time_major": time_major, **outputs_of(auxiliary is None), **parts.options}
            return single("BIDIRECTIONAL_SEQUENCE_RNN", *operands, activation="TANH", **options)

        check_directions(make, time_major, trusted_layout)


def integer_lstm(operator, x, seed, norms=False, cell_exponent=-11, intermediates=5, options=None, **variant):
    """The model and its file."""
    parts = Parts("integer", seed)
    output = {"scale": 0.004, "zero_point": 7 - 5 * seed}
    operands = [fed(x.astype(np.int8), scale=0.03, zero_point=-9), *parts.lstm(**variant)]
    operands += [variable("int8", (BATCH, variant.get("projection") or CELLS), **output)]
    operands += [variable("int16", (BATCH, CELLS), scale=2.0**cell_exponent)]
    operands += parts.gates(lambda size: parts.wide(size, span=2), CELLS, coupled=variant.get("coupled")) * norms
    model = single(operator, *operands, out=result("int8", **output), activation="TANH", **(options or {}))
    tables = model.tables()
    graph = tables.subgraphs[0]
    graph.operators[0].intermediates = [len(graph.tensors) + index for index in range(intermediates)]
    for index in range(intermediates):
        scale, zero = (0.0043, 3 * seed - 4) if index == 4 else (0.0003 + index * 1e-5, 0)
        quantization = table("QuantizationParameters", scale=[scale], zero_point=[zero])
        graph.tensors.append(table("Tensor", name=f"intermediate {index}", shape=[0], quantization=quantization))
    return model, pack(tables)


@pytest.mark.parametrize("variant", WITH_NORMS, ids=str)
def test_integer_lstm(variant):
    check_runs(*integer_lstm("LSTM", floats(BATCH, FEATURES), 0, options=CLIPS, **variant))
    for seed, time_major in enumerate([False, True], 1):
        options = {"time_major": time_major, **(CLIPS if time_major else {})}
        check_runs(
            *integer_lstm("UNIDIRECTIONAL_SEQUENCE_LSTM", sequence(time_major), seed, options=options, **variant)
        )


@pytest.mark.parametrize("cell_exponent", range(-15, -8))
def test_scales_of_the_cell(cell_exponent):
    x = floats(BATCH, 10, FEATURES)
    check_runs(*integer_lstm("UNIDIRECTIONAL_SEQUENCE_LSTM", x, 3, cell_exponent=cell_exponent))


def test_basic_lstm():
    parts = Parts()
    operands = [floats(BATCH, FEATURES), state(CELLS), parts.floats(4 * CELLS, FEATURES + CELLS)]
    operands += [parts.floats(4 * CELLS), state(CELLS)]
    check_runs(single("LSTM", *operands, out=["float32"] * 4, kernel_type="BASIC", activation="TANH"))


def test_integer_basic_lstm():
    """The cell shows the 16-bit activations almost as they are, and the batch reaches most of their entries."""
    batch = 500
    unit, cell = {"scale": 1 / 128, "zero_point": 128}, {"scale": 2.0**-11}
    weights = integers(4 * CELLS, FEATURES + CELLS, low=0, high=255, dtype=np.uint8)
    operands = [fed(np.zeros((batch, FEATURES), np.uint8), **unit), variable("uint8", (batch, CELLS), **unit)]
    operands += [const(weights, scale=0.03, zero_point=120), const(integers(4 * CELLS) * 999, scale=0.03 / 128)]
    operands += [variable("int16", (batch, CELLS), **cell)]
    out = [result("uint8", **unit), result("int16", **cell), result("uint8", **unit), result("int16", scale=2.0**-12)]
    check_runs(single("LSTM", *operands, out=out, kernel_type="BASIC", activation="TANH"))


def rnn_operands(parts):
    return [parts.weights(CELLS, FEATURES), parts.weights(CELLS, CELLS), parts.bias(CELLS), state(CELLS)]


@pytest.mark.parametrize("kind", KINDS)
def test_rnn(kind):
    parts = Parts(kind)
    check_runs(single("RNN", floats(BATCH, FEATURES), *rnn_operands(parts), activation="RELU", **parts.options))
    for time_major in (False, True):
        options = {"activation": "TANH", "time_major": time_major, **parts.options}
        check_runs(single("UNIDIRECTIONAL_SEQUENCE_RNN", sequence(time_major), *rnn_operands(parts), **options))


@pytest.mark.parametrize(("return_sequences", "time_major"), [(False, False), (True, True)])
def test_gru_of_circle(return_sequences, time_major):
    """ONE computes what ONNX calls linear_before_reset."""
    x, first = sequence(True), floats(BATCH, CELLS)
    weights, recurrent, biases = floats(3 * CELLS, FEATURES), floats(3 * CELLS, CELLS) / 4, floats(2, 3 * CELLS)
    twin = [x, weights[None], recurrent[None], biases.reshape(1, -1), None, first[None]]
    steps, last = run_onnxruntime(*single_node("GRU", *twin, outputs=2, hidden_size=CELLS, linear_before_reset=1))
    operands = map(const, (weights, biases[0], recurrent, biases[1], first))
    model = single("GRU", x, *operands, custom_options=(0, return_sequences, time_major))
    check_model(circle(model), [x], [steps[:, 0] if return_sequences else last])


def svdf_operands(parts, rank, memory=4, bias=True):
    weights = [parts.weights(CELLS, FEATURES), parts.weights(CELLS, memory)]
    return [floats(BATCH, FEATURES), *weights, parts.bias(CELLS // rank) if bias else None, state(CELLS * memory)]


@pytest.mark.parametrize(("rank", "memory", "bias"), [(1, 4, True), (2, 1, True), (3, 5, False)])
class TestSvdf:
    @pytest.mark.parametrize("kind", KINDS)
    def test_on_floats(self, kind, rank, memory, bias):
        parts = Parts(kind)
        check_runs(single("SVDF", *svdf_operands(parts, rank, memory, bias), rank=rank, **parts.options))

    def test_on_integers(self, rank, memory, bias):
        parts = Parts("integer")
        operands = [fed(np.zeros((BATCH, FEATURES), np.int8), scale=0.03, zero_point=11)]
        operands += [parts.weights(CELLS, FEATURES), parts.integers(CELLS, memory, dtype=np.int16, limit=512)]
        operands += [parts.bias(CELLS // rank) if bias else None]
        operands += [variable("int16", (BATCH, CELLS * memory), scale=1e-4)]
        out = result("int8", scale=0.02, zero_point=-20)
        check_runs(single("SVDF", *operands, out=out, rank=rank, activation="RELU"))


@pytest.mark.parametrize(
    ("index", "operand", "message"),
    [
        (1, None, "the input gate has only some of its operands"),
        (2, const(floats(CELLS, 2)), r"expected the shape \[6, ?5\] for input 2"),
        (10, const(floats(CELLS)), "input 9 is missing"),
        (17, const(floats(CELLS)), "the projection has a bias, but no weights"),
        (18, variable("float32", (1, CELLS)), "the batch differs from that of the state in input 18"),
        (19, const(floats(BATCH, CELLS)), "holds state, but is not a variable"),
    ],
)
def test_bad_lstms(index, operand, message):
    operands = lstm_operands(Parts(), floats(BATCH, FEATURES))
    operands[index] = operand
    with pytest.raises(tercel.Error, match=f"LSTM.*{message}"):
        tercel.load(bytes(single("LSTM", *operands, activation="TANH")))


@pytest.mark.parametrize(
    ("changes", "message"), [({"intermediates": 12}, "12 intermediates"), ({"cell_exponent": -8}, "a cell state")]
)
def test_refused_integer_lstms(changes, message):
    with pytest.raises(tercel.Error, match=f"LSTM with .*{message}"):
        tercel.load(integer_lstm("LSTM", floats(BATCH, FEATURES), 0, **changes)[1])


def test_lstm_without_an_activation_is_refused():
    with pytest.raises(tercel.Error, match="LSTM with no activation"):
        tercel.load(bytes(single("LSTM", *lstm_operands(Parts(), floats(BATCH, FEATURES)))))


@pytest.mark.parametrize("rank", [0, 4])
def test_bad_rank_of_svdf(rank):
    with pytest.raises(tercel.Error, match=f"SVDF.*the rank {rank} doesn't divide 6 filters"):
        tercel.load(bytes(single("SVDF", *svdf_operands(Parts(), 1), rank=rank)))
