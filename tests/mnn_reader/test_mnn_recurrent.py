import numpy as np
import pytest
from onnx import helper

import tercel
from support.compare import check_model
from support.mnn_models import Net, blob, convert, run_in_mnn
from support.onnx_models import make_model, random, run_onnxruntime, tensor_info
from support.tensorflow_oracle import raw_op

STEPS, BATCH, FEATURES, UNITS = 4, 2, 3, 5
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def onnx_layer(kind, *, has_state=True, is_open=False, **attributes):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    gates = GATES[kind] * UNITS
    weights = {
        "w": random(directions, gates, FEATURES),
        "r": random(directions, gates, UNITS) / 2,
        "b": random(directions, 2 * gates),
    }
    feeds = {"x": random(STEPS, BATCH, FEATURES)}
    states = ["h", "c"] if kind == "LSTM" else ["h"]
    if has_state:
        feeds |= {name: random(directions, BATCH, UNITS, seed=seed) for seed, name in enumerate(states)}
    inputs = [
        tensor_info(name, [STEPS, "batch", FEATURES] if is_open and name == "x" else x.shape)
        for name, x in feeds.items()
    ]
    outputs = ["y", *(f"last_{name}" for name in states)]
    operands = ["x", *weights, *(["", *states] if has_state else [])]
    node = helper.make_node(kind, operands, outputs, hidden_size=UNITS, **attributes)
    return make_model([node], inputs, outputs, weights, opset=14), feeds, outputs


LAYERS = [("LSTM", {}), ("GRU", {"linear_before_reset": 1}), ("GRU", {}), ("RNN", {})]


# MNN leaves the last state of a GRU's second direction at 0, so ONNX Runtime is the oracle.
@pytest.mark.parametrize(("kind", "attributes"), LAYERS)
@pytest.mark.parametrize("direction", ["forward", "bidirectional"])
@pytest.mark.parametrize("has_state", [False, True])
def test_layers_that_the_converter_keeps_whole(kind, attributes, direction, has_state):
    model, feeds, outputs = onnx_layer(kind, has_state=has_state, is_open=has_state, direction=direction, **attributes)
    expected = dict(zip(outputs, run_onnxruntime(model, feeds), strict=True))
    check_model(convert(model.SerializeToString(), "ONNX", "--useOriginRNNImpl"), feeds, expected)


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("LSTM", {}),
        ("LSTM", {"direction": "bidirectional"}),
        ("LSTM", {"activations": ["Sigmoid", "Relu", "Tanh"]}),
        ("GRU", {"linear_before_reset": 1, "direction": "bidirectional"}),
        ("GRU", {}),
    ],
)
@pytest.mark.parametrize("has_state", [False, True])
@pytest.mark.parametrize("is_open", [False, True])
def test_layers_that_the_converter_makes_loops_of(kind, attributes, has_state, is_open):
    model, feeds, outputs = onnx_layer(kind, has_state=has_state, is_open=is_open, **attributes)
    converted = convert(model.SerializeToString(), "ONNX")
    assert "While" in tercel.load(converted).operator_counts
    check_model(converted, feeds, dict(zip(outputs, run_in_mnn(converted, feeds, outputs), strict=True)), 1e-4)


@pytest.mark.parametrize("sizes", [(FEATURES + UNITS + 2, 0, 0), (FEATURES + UNITS + 2, 0, 2), (FEATURES, UNITS, 1)])
def test_caffe_lstm(sizes):
    names = ["weightI", "weightH", "bias"]
    blobs = {name: blob(random(4 * UNITS * size) / 2) for name, size in zip(names, sizes, strict=True) if size}
    net = Net()
    x = net.input(random(BATCH, STEPS, 1, FEATURES), "NC4HW4")
    net.check(net.op("LSTM", [x], "LSTM", outputCount=UNITS, **blobs), tolerance=1e-4)


def gru_weights(seed):
    rows = FEATURES + UNITS
    return [random(*shape, seed=seed) / 2 for shape in [(rows, 2 * UNITS), (2 * UNITS,), (rows, UNITS), (UNITS,)]]


def test_gru_that_keeps_only_its_last_state():
    net = Net()
    weights = [net.constant(np.atleast_2d(w)) for w in [*gru_weights(0), random(3 * UNITS)]]
    x = net.input(random(STEPS, BATCH, FEATURES))
    net.check(net.op("RNNSequenceGRU", [x, *weights], "RNNParam", numUnits=UNITS), tolerance=1e-4)


# MNN no longer runs this form, which was TensorFlow's GRU cell.
@pytest.mark.parametrize("keep_all", [False, True])
def test_gru_with_its_weights_in_the_table(keep_all):
    x = random(BATCH, STEPS, FEATURES)
    fields, expected = {}, []
    for seed, (prefix, steps) in enumerate([("fw", range(STEPS)), ("bw", reversed(range(STEPS)))]):
        weights = gru_weights(seed)
        names = ["GateWeight", "GateBias", "CandidateWeight", "CandidateBias"]
        fields |= {prefix + name: blob(w) for name, w in zip(names, weights, strict=True)}
        named = dict(zip(["w_ru", "b_ru", "w_c", "b_c"], weights, strict=True))
        states = [np.zeros((BATCH, UNITS), np.float32)]
        for step in steps:
            states.append(raw_op("GRUBlockCell", x=x[:, step], h_prev=states[-1], **named)[3])
        expected.append(np.stack(states[1:], 1) if keep_all else states[-1])
    net = Net()
    fields |= {"numUnits": UNITS, "isBidirectionalRNN": True, "keepAllOutputs": keep_all}
    net.check(*net.op("RNNSequenceGRU", [net.input(x)], "RNNParam", outputs=2, **fields), expected=expected)


@pytest.mark.parametrize(
    "fields",
    [
        {"cell_clip": 3.0, "forget_bias": 1.0, "use_peephole": False},
        {"cell_clip": 0.5, "forget_bias": 0.0, "use_peephole": True},
        {"cell_clip": -1.0, "forget_bias": 2.0, "use_peephole": True},
    ],
)
def test_lstm_block_cell(fields):
    shapes = {"x": (BATCH, FEATURES), "cs_prev": (BATCH, UNITS), "h_prev": (BATCH, UNITS)}
    shapes |= {"w": (FEATURES + UNITS, 4 * UNITS), "wci": (UNITS,), "wcf": (UNITS,), "wco": (UNITS,), "b": (4 * UNITS,)}
    operands = {name: random(*shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}
    net = Net()
    inputs = [net.input(x) if i < 3 else net.constant(x) for i, x in enumerate(operands.values())]
    outputs = net.op("LSTMBlockCell", inputs, "LSTMBlockCell", outputs=7, **fields)
    net.check(*outputs, expected=raw_op("LSTMBlockCell", **operands, **fields))


@pytest.mark.parametrize(("units", "message"), [(0, "expected a number of units"), (99, "too few weights")])
def test_refuses_weights_that_do_not_fit(units, message):
    net = Net()
    y = net.op("LSTM", [net.input(random(1, 2, 1, 3))], "LSTM", outputCount=units, weightI=blob(random(200)))
    with pytest.raises(tercel.Error, match=f"LSTM #1.*{message}"):
        tercel.load(net.build(y))
