"""Circle files. Their own operators are held against NumPy definitions of what ONE's interpreter computes."""

import numpy as np
import pytest

import tercel
from support.circle_models import circle, circle_tables, pack_circle
from support.compare import check_model
from support.tflite_models import Model, Oracle, const, fed, floats, schema, single, weights


def test_tflite_operators_mean_the_same():
    model = Model()
    model.op("SOFTMAX", model.op("CONV_2D", floats(1, 4, 4, 2), weights(3, 2, 2, 2), weights(3)), beta=1.0)
    assert tercel.load(circle(model)).format == "circle"
    assert tercel.load(bytes(model)).format == "tflite"
    check_model(circle(model), model.samples, Oracle(bytes(model)).run(model.samples))


@pytest.mark.parametrize(("shape", "axes", "channels"), [((2, 4, 5, 3), (1, 2), (3,)), ((2, 3, 7), (2,), (3, 1))])
@pytest.mark.parametrize("count", [1, 3])
def test_instance_norm(shape, axes, channels, count):
    x, gamma, beta = floats(*shape), floats(count), floats(count, seed=1)
    model = single("INSTANCE_NORM", x, const(gamma), const(beta), custom_options=(0.25, 1))
    y = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.25)
    check_model(circle(model), [x], [np.maximum(y * np.resize(gamma, channels) + np.resize(beta, channels), 0)])


@pytest.mark.parametrize("shape", [(2, 3, 6), (1, 2, 3, 6)])
@pytest.mark.parametrize("beta", [None, weights(6, seed=1)], ids=["plain", "with beta"])
def test_rms_norm(shape, beta):
    x, gamma = floats(*shape), weights(6)
    y = x / np.sqrt(np.mean(x * x, -1, keepdims=True) + 0.5) * gamma.data + (beta.data if beta else 0)
    check_model(circle(single("RMS_NORM", fed(x, open_axes=[1]), gamma, beta, custom_options=(0.5,))), [x], [y])


@pytest.mark.parametrize("positions", [1, 3])
def test_rope(positions):
    x, sin, cos = floats(2, 2, 3, 8), floats(1, 1, positions, 8), floats(1, 1, positions, 8, seed=1)
    y = x * cos + np.concatenate([-x[..., 4:], x[..., :4]], -1) * sin
    check_model(circle(single("ROPE", x, sin, cos)), [x, sin, cos], [y])


def test_shuffled_float_weights():
    x, plain = floats(2, 5), floats(32, 5)
    shuffled = plain.reshape(2, 16, 5).transpose(0, 2, 1).reshape(32, 5)
    check_model(circle(single("FULLY_CONNECTED", x, const(shuffled), None, weights_format=127)), [x], [x @ plain.T])


def test_early_files_have_only_the_one_byte_code():
    tables = circle_tables(single("RMS_NORM", floats(1, 2, 3), weights(3)))
    tables.operatorCodes[0].builtinCode = 0
    assert tercel.load(pack_circle(tables)).operator_counts == {"RMS_NORM": 1}


def altered(change):
    tables = circle_tables(single("ADD", floats(2), weights(2)))
    change(tables.subgraphs[0])
    return pack_circle(tables)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (circle(single("BCQ_GATHER", floats(2))), "unsupported operators: BCQ_GATHER"),
        (circle(single("ROPE", floats(1, 1, 1, 2), custom_options=(1,))), "ROPE with the mode GPT_J"),
        (circle(single("ROPE", floats(1, 1, 1, 3), weights(3), weights(3))), "ROPE #0"),
        (circle(single("RMS_NORM", floats(1, 2, 1), weights(3))), "RMS_NORM #0 .* got 3"),
        (altered(lambda graph: setattr(graph.tensors[1], "type", -2)), "ADD on GGML_Q4_0 tensors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors(file, message):
    with pytest.raises(tercel.Error, match=message):
        tercel.load(file)


def test_channels_first_is_refused(monkeypatch):
    def end_with_data_format(builder):
        builder.PrependInt8Slot(5, 1, 0)
        return builder.EndObject()

    monkeypatch.setattr(schema, "SubGraphStart", lambda builder: builder.StartObject(6))
    monkeypatch.setattr(schema, "SubGraphEnd", end_with_data_format)
    with pytest.raises(tercel.Error, match="CHANNELS_FIRST"):
        tercel.load(circle(single("ABS", floats(2))))
