import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tercel
from support import trainable, vision_models
from support.home_runtimes import run_at_home
from support.tflite_models import Model, const, fed, pack, result
from support.trainable import classifier, network, samples, weights_of

DATA = samples(96)
UNSEEN = samples(30, seed=1)
QUICK = {"epochs": 6, "learning_rate": 0.01}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.onnx").write_bytes(classifier())


def train(source=None, data=DATA, target="out.onnx", **options):
    if source is not None:
        Path("in.onnx").write_bytes(source)
    return tercel.train("in.onnx", target, data, **QUICK | options)


def outputs(path, inputs):
    session = tercel.Session(tercel.load(path))
    return np.concatenate([next(iter(session.run([x[None]]).values())) for x in inputs])


def accuracy(path="out.onnx", data=UNSEEN):
    return np.mean(outputs(path, data[0]).reshape(len(data[1]), -1).argmax(axis=1) == data[1])


def cross_entropy(probabilities, labels):
    return -np.mean(np.log(probabilities[np.arange(len(labels)), labels]))


def ports(path):
    model = tercel.load(path)
    return [(port.name, port.dtype, port.shape) for port in (*model.inputs, *model.outputs)]


def refusal(*arguments, **options):
    """Of a call that fails before it trains, and writes nothing."""
    with pytest.raises(tercel.Error) as caught:
        train(*arguments, progress=lambda *_: pytest.fail("it started"), **options)
    assert list(Path().iterdir()) == [Path("in.onnx")]
    return str(caught.value)


@pytest.mark.parametrize("extension", ["onnx", "tflite", "mnn"])
def test_the_result_runs_in_its_own_runtime_with_the_ports_and_softmax_of_the_source(extension):
    target = Path(f"out.{extension}")
    train(target=target)
    assert accuracy(target) == 1 > accuracy("in.onnx")
    assert ports(target) == ports("in.onnx")
    (scores,) = run_at_home(target, [UNSEEN[0][:1]])
    np.testing.assert_allclose(scores, outputs(target, UNSEEN[0][:1]), atol=1e-4)
    assert scores.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "last",
    [
        "scores = Identity(logits)",
        "scores = Softmax(logits)",
        "scores = LogSoftmax(logits)",
        "p = Softmax(logits) scores = Reshape(p, shape)",
        "e = Exp(logits) s = ReduceSum(e) scores = Div(e, s)",
    ],
)
def test_the_loss_is_that_of_the_logits(last):
    Path("plain.onnx").write_bytes(classifier())
    report = train(classifier(last=last), epochs=1, batch=96, validation=0)
    assert report.epochs[0].training.loss == pytest.approx(cross_entropy(outputs("plain.onnx", DATA[0]), DATA[1]), 1e-4)


def test_one_sigmoid_tells_two_classes_apart():
    train(classifier(classes=1, last="scores = Sigmoid(logits)"), samples(96, classes=2))
    x, y = samples(20, classes=2, seed=1)
    assert np.array_equal(outputs("out.onnx", x)[:, 0] > 0.5, y)


@pytest.mark.parametrize("new_head", [False, True])
def test_a_fixed_batch_above_one_stays(new_head):
    train(classifier(batch=6), new_head=new_head, epochs=30)
    assert ports("out.onnx") == ports("in.onnx")
    (scores,) = run_at_home(Path("out.onnx"), [UNSEEN[0][:6]])
    assert np.array_equal(scores.argmax(axis=1), UNSEEN[1][:6])


def test_a_model_that_mixes_samples_trains_on_one_at_a_time():
    report = train(
        classifier(last="mean = ReduceMean(logits) scores = Sub(logits, mean)"), epochs=2, learning_rate=2e-3
    )
    assert any("one sample at a time" in note and "ReduceMean" in note for note in report.notes)
    assert accuracy() == 1


def test_layers_of_every_kind_change():
    weights = {"w": (4, 3, 1, 1), "slope": (4, 1, 1), "gain": (4, 1, 1), "shift": (4, 1, 1), "up": (4, 2, 2, 2)}
    source = network(
        "(float[1,3,8,8] image) => (float[1,3] scores)",
        """a = Conv(image, w) b = PRelu(a, slope) c = Mul(b, gain) d = Add(c, shift)
        e = ConvTranspose<strides=[2,2]>(d, up) f = Flatten(e) g = LayerNormalization(f, scale, bias) h = Tanh(g)
        scores = MatMul(h, last)""",
        **weights,
        scale=(512,),
        bias=(512,),
        last=(512, 3),
    )
    report = train(source, epochs=30, validation=0)
    assert not any("one sample at a time" in note for note in report.notes)
    after = np.concatenate([array.ravel() for array in weights_of("out.onnx")])
    assert all(np.isin(array, after).mean() < 0.05 for array in weights_of("in.onnx"))
    assert accuracy() == 1


def test_a_bias_of_zeros_that_two_layers_share_trains_in_each():
    source = network(
        "(float[1,2] x) => (float[1,2] y)",
        "a = MatMul(x, v) b = Add(a, zeros) c = Tanh(b) d = MatMul(c, w) y = Add(d, zeros)",
        v=(2, 2),
        w=(2, 2),
        zeros=np.zeros(2, np.float32),
    )
    x = np.zeros((64, 2), np.float32)
    train(source, (x, x + np.array([3, -2])), loss="mse", epochs=100, learning_rate=0.1)
    np.testing.assert_allclose(outputs("out.onnx", x[:1]), [[3, -2]], atol=0.01)


@pytest.mark.parametrize("options", [{"optimizer": "sgd"}, {"loss": "mse"}, {"from_scratch": True}])
def test_other_ways_learn_too(options):
    train(**options, epochs=12)
    assert accuracy() == 1


def test_sgd_takes_the_step_that_the_gradient_gives():
    w = np.array([[0.5], [-1]], np.float32)
    x = np.array([[1, 2], [3, -1]], np.float32)
    y = np.array([1, 0], np.float32)
    source = network("(float[1,2] x) => (float[1,1] y)", "y = MatMul(x, w)", w=w)
    train(source, (x, y), loss="mse", optimizer="sgd", epochs=1, learning_rate=0.1, validation=0)
    errors = x @ w - y[:, None]
    np.testing.assert_allclose(outputs("out.onnx", x), x @ (w - 0.1 * x.T @ errors) - 0.1 * errors.sum(), rtol=1e-5)


def test_the_seed_alone_fixes_the_file():
    def file(**options):
        train(from_scratch=True, epochs=2, **options)
        return Path("out.onnx").read_bytes()

    first = file(seed=5)
    assert first == file(seed=5) == file(seed=5, threads=1)
    assert first != file(seed=6)


@pytest.mark.parametrize(("stddev", "spread"), [(None, np.sqrt(2 / 128)), (0.01, 0.008796)])
def test_scratch_is_a_truncated_normal_with_biases_of_zero(stddev, spread):
    train(from_scratch=True, init_stddev=stddev, epochs=1, learning_rate=1e-9)
    hidden, _, _, *biases = weights_of("out.onnx")
    assert hidden.std() == pytest.approx(spread, rel=0.05)
    assert 2.2 * spread < np.abs(hidden).max() < 2.28 * spread
    assert [np.abs(bias).max() < 1e-7 for bias in biases] == [True] * 3


def test_the_epoch_with_the_least_validation_loss_is_saved():
    x, y = UNSEEN[0], np.where(np.arange(30) < 6, (UNSEEN[1] + 1) % 3, UNSEEN[1])
    report = train(data={"x_train": DATA[0], "y_train": DATA[1], "x_test": x, "y_test": y})
    losses = [epoch.validation.loss for epoch in report.epochs]
    assert "samples: 96 to train on, 30 to validate" in report.notes
    assert report.saved_epoch == 1 + np.argmin(losses) < len(losses)
    assert cross_entropy(outputs("out.onnx", x), y) == pytest.approx(min(losses), 1e-4)


def test_validation_leaves_each_class_a_sample():
    assert "samples: 3 to train on, 3 to validate" in train(data=samples(6), validation=0.9).notes


@pytest.mark.parametrize("freeze", [["conv_w", "hidden"], "[ch]*_w", ["first", "hidden_?"]])
@pytest.mark.parametrize("from_scratch", [False, True])
def test_frozen_layers_keep_their_weights(freeze, from_scratch):
    report = train(freeze=freeze, from_scratch=from_scratch)
    pairs = zip(weights_of("in.onnx"), weights_of("out.onnx"), strict=True)
    assert [a.shape for a, b in pairs if not np.array_equal(np.sort(a, None), np.sort(b, None))] == [(3, 16), (3,)]
    assert "frozen: 2 of 3 layers: 'conv_w', 'hidden_w'" in report.notes


def test_a_new_head_fits_the_classes_and_changes_nothing_else():
    tercel.train("in.onnx", "out.onnx", samples(60, classes=2), new_head=True)
    assert ports("out.onnx")[1] == ("scores", np.float32, (1, 2))
    assert accuracy(data=samples(20, classes=2, seed=1)) == 1
    kept = [np.sort(array, None).tobytes() for array in weights_of("out.onnx")]
    assert [a.shape for a in weights_of("in.onnx") if np.sort(a, None).tobytes() not in kept] == [(3, 16), (3,)]


def test_a_new_head_replaces_a_convolution_before_the_last_average():
    source = network(
        "(float[1,3,8,8] image) => (float[1,7,1,1] scores)",
        "a = Conv(image, v) b = Tanh(a) c = Conv(b, w) d = Relu(c) scores = GlobalAveragePool(d)",
        v=(8, 3, 3, 3),
        w=(7, 8, 1, 1),
    )
    train(source, new_head=True, learning_rate=None)
    assert ports("out.onnx")[1][2] == (1, 3, 1, 1)
    assert accuracy() == 1


@pytest.mark.parametrize("extension", ["tflite", "onnx", "mnn"])
def test_a_quantized_backbone_takes_a_new_head_and_nothing_more(extension):
    source, target = f"int8.{extension}", Path(f"out.{extension}")
    tercel.quantize("in.onnx", source, DATA[0])
    with pytest.raises(tercel.Error, match=r"the model is quantized .* train a new head"):
        tercel.train(source, target, DATA)

    x, y = samples(20, classes=2, seed=1)
    data = dict(zip(["x_train", "y_train", "x_test", "y_test"], [*samples(60, classes=2), x, y], strict=True))
    report = tercel.train(source, target, data, new_head=True)
    saved = report.epochs[report.saved_epoch - 1].validation
    assert cross_entropy(outputs(target, x), y) == pytest.approx(saved.loss, abs=1e-5)
    assert [run_at_home(target, [each[None]])[0].argmax() for each in x] == list(y)


def test_a_new_head_keeps_integer_ports_signatures_and_every_bit_of_the_backbone():
    model = Model()
    x = fed(np.zeros((1, 2), np.int8), scale=0.03, zero_point=5)
    features = model.op("TANH", x, out=result("INT8", scale=1 / 128, zero_point=0))
    weights = const(np.ones((5, 2), np.int8), scale=0.1, zero_point=0)
    logits = model.op("FULLY_CONNECTED", features, weights, None, out=result("INT8", scale=0.1, zero_point=0))
    model.op("SOFTMAX", logits, beta=1.0, out=result("INT8", scale=1 / 256, zero_point=-128))
    model.signatures["serve"] = model
    Path("in.tflite").write_bytes(bytes(model))
    levels = np.stack([np.arange(-128, 128), np.arange(127, -129, -1)], axis=1).astype(np.int8)
    tercel.train("in.tflite", "out.tflite", (levels, levels[:, 0] > 5), new_head=True)

    before, after = tercel.load("in.tflite"), tercel.load("out.tflite")
    assert (after.outputs[0].dtype, after.outputs[0].shape) == (np.int8, (1, 2))
    assert repr(after.outputs[0].quantization) == repr(before.outputs[0].quantization)
    assert [signature.name for signature in after.signatures] == ["serve"]
    assert accuracy("out.tflite", (levels[::16], levels[::16, 0] > 5)) == 1
    seen = []
    for path in ("in.tflite", "out.tflite"):
        file = schema.ModelT.InitFromPackedBuf(Path(path).read_bytes())
        file.subgraphs[0].outputs, file.signatureDefs = file.subgraphs[0].operators[0].outputs, None
        Path("cut.tflite").write_bytes(pack(file))
        seen.append(outputs("cut.tflite", levels))
    np.testing.assert_array_equal(*seen, strict=True)


def test_a_new_head_gives_targets_too():
    source = network("(float[1,4] x) => (float[1,3] y)", "y = MatMul(x, w)", w=(4, 3))
    x = np.random.default_rng(0).normal(5, 2, (200, 4)).astype(np.float32)
    y = x @ np.array([[1, 0], [0, 0.5], [-1, 0], [0, 0]]) - [0, 2]
    train(source, (x, y), new_head=True, loss="mse", epochs=None, learning_rate=None)
    np.testing.assert_allclose(outputs("out.onnx", x), y, atol=0.01)


def labelled_tflite(labels):
    model = Model()
    colour = model.op("MEAN", fed(np.zeros((1, 8, 8, 3), np.float32)), [1, 2])
    model.op("FULLY_CONNECTED", colour, const(np.eye(3, dtype=np.float32)), const(np.ones(3, np.float32)))
    Path("in.tflite").write_bytes(vision_models.with_metadata(model, [100], [20], "\n".join(labels)))


@pytest.mark.parametrize("target", ["out.tflite", "out.onnx"])
def test_new_classes_replace_those_of_the_metadata(target):
    labelled_tflite(["cat", "dog", "eel"])
    paths = trainable.save_pictures("data", 30)
    tercel.train("in.tflite", target, "data", epochs=30, learning_rate=0.1)
    recognize = tercel.Classifier(tercel.load(target))
    assert [recognize(path)[0].label for path in paths[:3]] == list(trainable.COLOURS)
    assert "mean 100 and std 20" in repr(recognize)
    assert b"en.txt" not in Path(target).read_bytes()


def test_known_classes_keep_their_places():
    labelled_tflite(["red", "green", "blue"])
    paths = trainable.save_pictures("data", 30)
    report = tercel.train("in.tflite", "out.tflite", "data", epochs=1)
    assert report.epochs[0].training.accuracy == 1
    assert tercel.Classifier(tercel.load("out.tflite"))(paths[0])[0].label == "blue"


def test_arrays_from_scratch_drop_the_old_labels():
    labelled_tflite(["cat", "dog", "eel"])
    tercel.train("in.tflite", "out.tflite", trainable.pictures(30), from_scratch=True, epochs=30, learning_rate=0.1)
    assert tercel.Classifier(tercel.load("out.tflite"))(trainable.pictures(1)[0][0])[0].label == "0"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"data": (DATA[0], np.where(np.arange(96) == 7, 3, DATA[1]))},
            "sample 7: the label 3 is outside the 3 classes",
        ),
        ({"data": (DATA[0], DATA[1] // 2 * 2)}, "data: the class 1 of 3 has no samples"),
        ({"data": (DATA[0], DATA[1] * 10**9), "new_head": True}, "the class 1 of 2000000001 has no samples"),
        ({"data": (DATA[0], DATA[1] * 0), "new_head": True}, "expected at least 2 classes"),
        ({"data": (DATA[0], np.ones((96, 2))), "loss": "mse"}, "expected 3 targets"),
        ({"data": DATA[0]}, "expected a path, a pair (x, y) or a dict"),
        ({"freeze": "conv9"}, "no layer 'conv9' to freeze; those with weights are 'conv_w', 'hidden_w', 'last_w'"),
        ({"freeze": "*"}, "all layers are frozen"),
        ({"target": "out.pt"}, "expected the extension"),
        ({"target": "in.onnx"}, "this is also an input"),
        ({"target": "no/out.onnx"}, "there is no folder 'no'"),
        ({"plot": "no/curves.svg"}, "there is no folder 'no'"),
        ({"epochs": 0}, "expected at least 1 epoch"),
        ({"learning_rate": float("nan")}, "expected a learning rate above 0"),
        ({"validation": 1}, "expected a validation share"),
        ({"loss": "hinge"}, "expected 'cross-entropy' or 'mse'"),
        ({"seed": -1}, "expected a seed"),
    ],
)
def test_bad_input_is_named_before_training(options, message):
    assert message in refusal(**options)


def test_an_operator_with_no_gradient_is_named():
    source = network(
        "(float[1,4,3] x) => (float[1,2] y)",
        "a, h = LSTM<hidden_size=2, layout=1>(x, w, r) b = Flatten(h) y = MatMul(b, last)",
        w=(1, 8, 3),
        r=(1, 8, 2),
        last=(2, 2),
    )
    data = np.random.default_rng(0).normal(size=(8, 4, 3)), np.arange(8) % 2
    assert "have no gradient: LSTM #0" in refusal(source, data)
    assert train(None, data, freeze="LSTM*").saved


def test_weights_inside_a_loop_are_not_passed_over():
    source = network(
        "(float[1,2] x) => (float[1,2] y)",
        """h = Loop(count, , x)<body = body (int64 i, bool go, float[1,2] a) => (bool on, float[1,2] b) {
            w = Constant<value = float[2,2] {0, 1, 1, 0}>() on = Identity(go) b = MatMul(a, w) }>
        y = MatMul(h, last)""",
        count=np.array(3),
        last=(2, 2),
    )
    assert "Loop #0 has no gradient for its weights" in refusal(source, (np.eye(2), [0, 1]))


def test_a_loss_that_is_no_number_stops_with_advice():
    with pytest.raises(tercel.Error, match=r"the loss became (NaN|infinite) in epoch 1/6.*learning rate below 1e\+30"):
        train(learning_rate=1e30)
    x = DATA[0].copy()
    x[40, 0] = np.nan
    with pytest.raises(tercel.Error, match="data: sample 40: it holds NaN"):
        train(data=(x, DATA[1]))
    assert not Path("out.onnx").exists()


def test_progress_can_stop_training_with_the_best_saved():
    report = train(
        progress=lambda stage, *_: stage != "epoch 4/6",
        data={"x_train": DATA[0], "y_train": DATA[1], "x_test": UNSEEN[0], "y_test": UNSEEN[1]},
    )
    assert (len(report.epochs), report.saved_epoch, report.stopped) == (3, 3, True)
    loss = cross_entropy(outputs("out.onnx", UNSEEN[0]), UNSEEN[1])
    assert loss == pytest.approx(report.epochs[2].validation.loss, abs=1e-6)


def test_nothing_is_written_before_the_first_update_or_after_an_exception():
    assert not train(progress=lambda *_: False).saved
    with pytest.raises(ZeroDivisionError):
        train(progress=lambda stage, *_: 1 / (stage != "epoch 2/6"))
    assert not Path("out.onnx").exists()


def test_ctrl_c_saves_and_then_raises():
    def interrupt_later(stage, done, total, score):
        if stage == "epoch 20/100000" and done == total:
            threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores the signal.
    try:
        with pytest.raises(KeyboardInterrupt):
            train(epochs=100_000, learning_rate=5, progress=interrupt_later)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert accuracy() == 1
