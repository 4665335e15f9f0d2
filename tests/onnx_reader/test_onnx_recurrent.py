"""LSTM, GRU and RNN against ONNX Runtime."""

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.onnx_models import Weight, check_node, random, run_onnxruntime, single_node

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
LAYERS = [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {})]
STEPS, BATCH, FEATURES, UNITS = 5, 3, 4, 6


def layer(op_type, direction="forward", steps=STEPS, lengths=None, peepholes=False, bare=False, **attributes):
    """The operands and the options of `single_node`."""
    directions, gates = 2 if direction == "bidirectional" else 1, GATES[op_type] * UNITS
    states = [random(directions, BATCH, UNITS, seed=seed) for seed in range(2 if op_type == "LSTM" else 1)]
    operands = [random(steps, BATCH, FEATURES)]
    operands += [Weight(random(directions, gates, size) / 3) for size in (FEATURES, UNITS)]
    if not bare:
        operands += [Weight(random(directions, 2 * gates) / 3), lengths, *states]
    if peepholes:
        operands.append(Weight(random(directions, 3 * UNITS)))
    return operands, {"outputs": 1 + len(states), "hidden_size": UNITS, "direction": direction, **attributes}


def check(op_type, **options):
    operands, options = layer(op_type, **options)
    check_node(op_type, *operands, **options)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(("op_type", "attributes"), LAYERS)
class TestLayers:
    def test_usual(self, op_type, attributes, direction):
        check(op_type, direction=direction, **attributes)
        check(op_type, direction=direction, bare=True, **attributes)

    @pytest.mark.parametrize("steps", [1, STEPS])
    def test_clip(self, op_type, attributes, direction, steps):
        check(op_type, direction=direction, steps=steps, clip=0.6, **attributes)

    def test_lengths(self, op_type, attributes, direction):
        for lengths in (np.int32([2, STEPS, 0]), Weight(np.int32([STEPS] * BATCH))):
            check(op_type, direction=direction, lengths=lengths, **attributes)

    def test_batch_first(self, op_type, attributes, direction):
        """ONNX Runtime only has the other layout."""
        operands, options = layer(op_type, direction, **attributes)
        sequence, *states = run_onnxruntime(*single_node(op_type, *operands, **options))
        swapped = [x.swapaxes(0, 1).copy() if isinstance(x, np.ndarray) else x for x in operands]
        model, feeds = single_node(op_type, *swapped, layout=1, **options)
        expected = [sequence.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
        check_model(model.SerializeToString(), feeds, expected, 1e-5)


@pytest.mark.parametrize(("peepholes", "input_forget"), [(True, 0), (False, 1), (True, 1)])
def test_lstm_variants(peepholes, input_forget):
    check("LSTM", direction="bidirectional", peepholes=peepholes, input_forget=input_forget)


@pytest.mark.parametrize(
    ("op_type", "activations", "alphas", "betas"),
    [
        ("RNN", ["Relu", "Tanh"], [], []),
        ("RNN", ["Affine", "ScaledTanh"], [0.5, 0.7], [0.1, 1.5]),
        ("GRU", ["HardSigmoid", "Softsign", "Sigmoid", "LeakyRelu"], [], []),
        ("GRU", ["Sigmoid", "ThresholdedRelu", "HardSigmoid", "Softplus"], [0.3, 0.25], [0.4]),
        ("LSTM", ["HardSigmoid", "Elu", "Affine", "Sigmoid", "Tanh", "Tanh"], [0.3, 0.8, 0.5], [0.4, 0.1]),
    ],
)
def test_activations(op_type, activations, alphas, betas):
    parameters = {name: values for name, values in (("activation_alpha", alphas), ("activation_beta", betas)) if values}
    check(op_type, direction="bidirectional", activations=activations, **parameters)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": 5}, r"expected W to be float32\[1, ?20, ?4\]"),
        ({"activations": ["Tanh"]}, "expected 3 activations, got 1"),
        ({"activations": ["Tanh", "Tanh", "Sine"]}, "the activation 'Sine'"),
        ({"clip": -1.0}, "expected a positive clip"),
        ({"lengths": np.int32([1, 2])}, "a sequence length for each row"),
        ({"lengths": np.int32([1, 2, STEPS + 1])}, "a sequence length is out of range"),
        ({"lengths": np.int32([1, -1, 2])}, "a sequence length is out of range"),
        ({"steps": 0}, "the sequence is empty"),
    ],
)
def test_bad_layers(changes, message):
    operands, options = layer("LSTM", **changes)
    model, feeds = single_node("LSTM", *operands, **options)
    with pytest.raises(tercel.Error, match=f"LSTM.*{message}"):
        tercel.Session(tercel.load(model.SerializeToString())).run(feeds)
