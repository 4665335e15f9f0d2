"""Running a model on another batch than it declares."""

from pathlib import Path

import numpy as np
import pytest

import tercel
from support.compare import WAYS_TO_RUN, assert_close, check_model
from support.tflite_flow import assign, handle
from support.tflite_models import Model, Oracle, fed, floats, integers, single, weights
from support.tflite_quantized import I8, Draw

RECORDED = Path(__file__).parents[3] / "shared/models/tflite"


def one_by_one(file, inputs, declared):
    """What the interpreter gives for the declared batch, part by part."""
    parts = [Oracle(file).run([x[i : i + declared] for x in inputs]) for i in range(0, len(inputs[0]), declared)]
    return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]


def check_batch(model, declared=1):
    def draw(x):
        shape = (3 * declared, *x.shape[1:])
        return floats(*shape) if x.dtype.kind == "f" else integers(*shape, low=x.min(), high=x.max(), dtype=x.dtype)

    inputs = [draw(x) for x in model.samples]
    expected = one_by_one(bytes(model), inputs, declared)
    for batch in (3 * declared, declared, 1):
        check_model(bytes(model), [x[:batch] for x in inputs], [y[:batch] for y in expected])


@pytest.mark.parametrize("open_axes", [(), (0,)], ids=["fixed", "open"])
@pytest.mark.parametrize("batch", [1, 2])
def test_a_classifier_with_the_batch_baked_in(batch, open_axes):
    model = Model()
    image = fed(floats(batch, 6, 6, 3), open_axes=open_axes)
    x = model.op("CONV_2D", model.op("PAD", image, [[0, 0], [1, 1], [1, 1], [0, 0]]), weights(4, 3, 3, 3), weights(4))
    x = model.op("MUL", x, model.op("MEAN", x, [1, 2], keep_dims=True))
    x = model.op("RESHAPE", model.op("MAX_POOL_2D", x, filter=(2, 2), strides=(2, 2)), [batch * 16, 4])
    x = model.op("RESHAPE", model.op("SOFTMAX", x, beta=1.0), [batch, 64])
    model.op("FULLY_CONNECTED", x, weights(5, 64), weights(5))
    check_batch(model, batch)
    assert tercel.load(bytes(model)).inputs[0].shape == (None if open_axes else batch, 6, 6, 3)


def test_a_quantized_model():
    draw, model = Draw(I8, 1), Model()
    x = model.op("ADD", draw.input(1, 4, 4, 2), draw.input(1, 1, 1, 2), out=draw.result())
    model.op("RESHAPE", model.op("MEAN", x, [1, 2], out=draw.result()), [1, 1, 2])
    check_batch(model)


X = floats(1, 4, 3)


@pytest.mark.parametrize(
    "model",
    [
        single("STRIDED_SLICE", X, [0, 1, 0], [1, 3, 3], [1, 1, 2]),
        single("SLICE", X, [0, 1, 0], [1, 2, 3]),
        single("TRANSPOSE", X, [0, 2, 1]),
        single("CONCATENATION", X, floats(1, 2, 3), axis=1),
        single("BROADCAST_TO", floats(1, 1, 3), [1, 4, 3]),
        single("BATCH_MATMUL", X, floats(1, 3, 2)),
        single("GATHER", weights(5, 2), integers(1, 3, low=0, high=4)),
        single("GATHER", X, [2, 0], axis=1),
        single("ARG_MAX", X, 2, out=np.int32, output_type="INT32"),
        single("RESIZE_BILINEAR", floats(1, 2, 2, 3), [3, 5]),
        single("TRANSPOSE_CONV", [1, 4, 4, 2], weights(2, 3, 3, 3), floats(1, 2, 2, 3), strides=(2, 2), out=np.float32),
    ],
    ids=lambda model: next(iter(tercel.load(bytes(model)).operator_counts)),
)
def test_operators_that_keep_samples_apart(model):
    check_batch(model)


def with_state():
    model = single("ABS", X)
    assign(model, handle(model, "last"), model.inputs[0])
    return model


PAIR = floats(2, 4, 2)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (single("MEAN", X, [0], keep_dims=True), "MEAN #0"),
        (single("TRANSPOSE", PAIR, [2, 1, 0]), "TRANSPOSE #0"),
        (single("REVERSE_V2", PAIR, [0]), "REVERSE_V2 #0"),
        (single("ADD", PAIR, weights(2, 1, 1)), "ADD #0"),
        (single("ADD", floats(2, 2, 2), floats(2, 2)), "ADD #0"),
        (single("GATHER", PAIR, [1, 0]), "GATHER #0"),
        (single("PAD", PAIR, [[2, 0], [0, 0], [0, 0]]), "PAD #0"),
        (single("CONCATENATION", PAIR, floats(2, 4, 2, seed=1)), "CONCATENATION #0"),
        (single("FULLY_CONNECTED", floats(2, 3), floats(2, 3, seed=1), None), "FULLY_CONNECTED #0"),
        (single("RESHAPE", PAIR, [1, 16]), "RESHAPE #0"),
        (single("RESHAPE", X, [4, 3]), "doesn't start with the batch"),
        (single("SHAPE", X, out=np.int32, out_type="INT32"), "doesn't start with the batch"),
        (with_state(), "the model has state"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_batch_is_refused(model, cause):
    for options in WAYS_TO_RUN.values():
        session = tercel.Session(tercel.load(bytes(model)), **options)
        with pytest.raises(tercel.Error, match=f"expected float32.*; the batch can't change: .*{cause}") as raised:
            session.run([np.concatenate([x, x]) for x in model.samples])
        assert raised.value.kind == "invalid_input"


def test_inputs_must_agree_on_the_batch():
    session = tercel.Session(tercel.load(bytes(single("ADD", X, floats(1, 4, 3, seed=1)))))
    with pytest.raises(tercel.Error, match=r"expected float32\[1,4,3\], got float32\[2,4,3\]"):
        session.run([floats(2, 4, 3), X])


@pytest.mark.parametrize("name", ["mlperf-tiny-kws-int8", "mlperf-tiny-kws-hybrid", "mobilenet-v2-imagenet-uint8"])
def test_recorded_models(name):
    if not RECORDED.exists():
        pytest.skip("the recorded models are not beside the checkout")
    session = tercel.Session(tercel.load(RECORDED / name / "model.tflite"))
    with np.load(RECORDED / name / "input.npz") as archive:
        (x,) = archive.values()
    samples = [x, x[:, ::-1]]
    expected = np.concatenate([y for sample in samples for y in session.run([sample]).values()])
    assert_close(*session.run([np.concatenate(samples)]).values(), expected)
