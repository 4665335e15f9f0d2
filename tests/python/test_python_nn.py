"""Networks that are defined and trained from Python."""

import math
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tercel
from support.home_runtimes import run_at_home
from support.tensorflow_oracle import in_tensorflow
from support.tensorflow_training import digit_gradients, digit_weights_after_sgd
from support.tiny_models import DIGITS, SEVEN, from_text, identity
from tercel import nn

ACTIVATIONS = {
    "relu": lambda x: x.clip(0),
    "relu6": lambda x: x.clip(0, 6),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
    "hard_swish": lambda x: x * (x + 3).clip(0, 6) / 6,
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
}


def digit_network(channels=(4, 6), units=16, last=None, **options):
    net = nn.Network(**options)
    x = net.input((28, 28, 1), name="image")
    for count in channels:
        x = net.max_pool(net.conv(x, count, 5, activation="relu"), 2)
    net.output(net.dense(net.dense(net.flatten(x), units, activation="relu"), 10, activation=last))
    return net


def network_of_every_layer():
    net = nn.Network(seed=3)
    x = net.conv(net.input((13, 12, 3)), 8, (3, 2), stride=2, activation="relu6")
    x = net.add(x, net.conv(x, 8, 3, groups=8, activation="hard_swish"))
    x = net.average_pool(net.conv(x, 6, 2, padding="valid", groups=2, activation="silu"), 3, stride=1, padding="same")
    x = net.dense(net.max_pool(x, (2, 3), stride=2, padding="same"), 5, activation="tanh")
    net.output(net.dense(net.flatten(x), 4, activation="softmax"))
    return net


def batch_of(count, seed=0, shape=(28, 28, 1), classes=10):
    rng = np.random.default_rng(seed)
    return rng.random((count, *shape), np.float32), rng.integers(classes, size=count)


def assert_near(got, want, tolerance):
    """Relative to the largest magnitude."""
    assert got.shape == want.shape
    assert np.abs(got - want).max() <= tolerance * np.abs(want).max()


def same_weights(a, b):
    return list(a) == list(b) and all(np.array_equal(a[name], b[name]) for name in a)


def cross_entropy(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels]).mean()


def refused(message):
    return pytest.raises(tercel.Error, match=re.escape(message), check=lambda error: error.kind == "invalid_input")


@pytest.mark.parametrize("threads", [1, 2])
def test_the_classic_network_has_tensorflows_loss_and_gradients(threads):
    net, (images, labels) = digit_network((32, 64), 1024), batch_of(8)
    rng = np.random.default_rng(1)
    for name, values in net.weights.items():
        if name.endswith(".bias"):
            net.weights[name] = rng.normal(0, 0.1, values.shape).astype(np.float32)
    loss, *expected = in_tensorflow(digit_gradients, weights=dict(net.weights), images=images, labels=labels)

    trainer = nn.Trainer(net, threads=threads)
    gradients = trainer.gradients(images, labels)
    assert list(gradients) == [f"{x}.{y}" for x in ("conv1", "conv2", "dense1", "dense2") for y in ("weight", "bias")]
    for got, want in zip(gradients.values(), expected, strict=True):
        assert_near(got, want, 1e-4)
    assert trainer.step(images, labels).loss == pytest.approx(loss, abs=1e-4)


@pytest.mark.parametrize("momentum", [0.0, 0.9])
def test_sgd_moves_the_weights_as_tensorflow_does(momentum):
    net, batches = digit_network(), [batch_of(count, seed) for seed, count in enumerate((6, 6, 3, 6, 1))]
    start, settings = dict(net.weights), {"learning_rate": 0.01, "momentum": momentum}
    expected = in_tensorflow(digit_weights_after_sgd, weights=start, batches=batches, **settings)
    trainer = nn.Trainer(net, optimizer="sgd", **settings)
    for batch in batches:
        trainer.step(*batch)
    for name, want in zip(start, expected, strict=True):
        assert_near(net.weights[name] - start[name], want - start[name], 1e-4)


def test_adam_follows_its_formula_at_a_changing_rate():
    trainer = nn.Trainer(digit_network(), momentum=0.8)
    start = dict(trainer.weights)
    moves, means, squares = (dict.fromkeys(start, 0.0) for _ in range(3))
    for step in range(1, 7):
        batch, trainer.learning_rate = batch_of(5, step), 0.01 / step
        for name, gradient in trainer.gradients(*batch).items():
            means[name] = 0.8 * means[name] + 0.2 * gradient.astype(np.float64)
            squares[name] = 0.999 * squares[name] + 0.001 * gradient.astype(np.float64) ** 2
            mean, square = means[name] / (1 - 0.8**step), squares[name] / (1 - 0.999**step)
            moves[name] -= 0.01 / step * mean / (np.sqrt(square) + 1e-8)
        trainer.step(*batch)
    for name in start:
        assert_near(trainer.weights[name] - start[name], moves[name], 1e-4)


def test_mean_squared_error_of_two_inputs():
    net = nn.Network()
    net.output(net.dense(net.add(net.input((3,), name="a"), net.input((3,), name="b")), 2, name="line"))
    a, b, y = (np.random.default_rng(seed).random((7, size), np.float32) for seed, size in enumerate((3, 3, 2)))
    error = (a + b) @ net.weights["line.weight"].T - y
    trainer = nn.Trainer(net, loss="mean_squared")
    assert trainer.score({"b": b, "a": a}, y) == (pytest.approx((error**2).mean(), rel=1e-5), None)
    gradients = trainer.gradients({"a": a, "b": b}, y)
    assert_near(gradients["line.weight"], 2 * error.T @ (a + b) / error.size, 1e-5)
    assert_near(gradients["line.bias"], 2 * error.sum(0) / error.size, 1e-5)
    with refused("expected a dict of the inputs ['a', 'b'], got one array"):
        trainer.step(a, y)
    with refused("float32[7,2], got float32[7,3]"):
        trainer.step({"a": a, "b": b}, a)


def test_a_final_softmax_is_left_to_the_loss():
    batch = batch_of(4)
    plain, with_softmax = (nn.Trainer(digit_network(last=last)) for last in (None, "softmax"))
    assert plain.step(*batch) == with_softmax.step(*batch)
    assert same_weights(plain.weights, with_softmax.weights)


def test_a_layer_that_leads_nowhere_has_no_gradient():
    net = nn.Network()
    x = net.input((3,))
    net.dense(x, 4, name="unused")
    net.output(net.dense(x, 10))
    gradients = nn.Trainer(net).gradients(*batch_of(2, shape=(3,)))
    assert (gradients["unused.weight"].any(), gradients["dense1.weight"].any()) == (False, True)


@pytest.mark.parametrize("function", ACTIVATIONS)
def test_activations(function, tmp_path):
    net = nn.Network()
    net.output(net.activation(net.input((20,)), function))
    net.save(tmp_path / "a.onnx")
    x = np.linspace(-8, 8, 40, dtype=np.float32).reshape(2, 20)
    assert_near(run_at_home(tmp_path / "a.onnx", [x])[0], ACTIVATIONS[function](x), 1e-5)


@pytest.mark.parametrize("batch", [None, 6])
@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".mnn"])
def test_what_was_learned_runs_in_the_formats_own_runtime(suffix, batch, tmp_path):
    net, (images, labels) = network_of_every_layer(), batch_of(6, shape=(13, 12, 3), classes=4)
    trainer = nn.Trainer(net, learning_rate=0.01)
    losses = [trainer.step(images, labels).loss for _ in range(20)]
    assert losses[-1] < losses[0] / 2
    path = tmp_path / f"net{suffix}"
    net.save(path, batch=batch)
    (probabilities,) = run_at_home(path, [images])
    right = np.mean(probabilities.argmax(1) == labels)
    assert trainer.score(images, labels) == pytest.approx((cross_entropy(probabilities, labels), right), abs=1e-4)
    assert batch is None or tercel.load(path).inputs[0].shape == (6, 13, 12, 3)


@pytest.mark.parametrize("batch", [None, 1, 4])
@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".circle", ".mnn"])
def test_a_saved_network_trains_on_as_it_would_have(suffix, batch, tmp_path):
    net, data = digit_network(last="softmax"), batch_of(5)
    net.save(tmp_path / f"net{suffix}", batch=batch)
    original, loaded = (nn.Trainer(x, optimizer="sgd") for x in (net, tercel.load(tmp_path / f"net{suffix}")))
    for _ in range(3):
        assert loaded.step(*data) == pytest.approx(original.step(*data), abs=1e-5)


def test_a_published_model_is_fine_tuned_and_keeps_its_ports(tmp_path):
    model, seven = tercel.load(DIGITS), np.load(SEVEN)
    trainer = nn.Trainer(model)
    for _ in range(30):
        trainer.step(np.concatenate([seven] * 3), [2, 2, 2])
    trainer.save(tmp_path / "tuned.onnx")
    assert run_at_home(tmp_path / "tuned.onnx", [seven])[0].argmax() == 2
    tuned = tercel.load(tmp_path / "tuned.onnx")
    assert repr((tuned.inputs, tuned.outputs)) == repr((model.inputs, model.outputs))
    assert tercel.Session(model).run([seven])["probabilities"].argmax() == 7


def test_a_model_of_open_sizes_takes_those_of_the_first_batch(tmp_path):
    graph = """g (float[n, 1, h, w] image) => (float[n, 2] y) <float[2, 1, 1, 1] k = {1, -1}> {
        features = Conv(image, k)
        means = GlobalAveragePool(features)
        y = Flatten(means)
    }"""
    trainer, batch = nn.Trainer(tercel.load(from_text(graph))), batch_of(3, shape=(1, 4, 5), classes=2)
    with refused("input 'image': expected float32[n,1,h,w], got float32[3,2,4,5]"):
        trainer.step(*batch_of(3, shape=(2, 4, 5), classes=2))
    assert list(trainer.weights) == ["features.weight", "features.bias"]
    assert trainer.step(*batch).loss > trainer.score(*batch).loss
    trainer.save(tmp_path / "net.onnx")
    assert tercel.load(tmp_path / "net.onnx").inputs[0].shape == ("n", 1, "h", "w")


def test_the_seed_fixes_the_file(tmp_path):
    def trained(seed):
        trainer = nn.Trainer(digit_network(seed=seed), threads=2)
        for step in range(3):
            trainer.step(*batch_of(9, step))
        trainer.save(tmp_path / "net.tflite")
        return (tmp_path / "net.tflite").read_bytes()

    assert trained(1) == trained(1) != trained(2)


def test_first_weights():
    scaled, fixed = (digit_network(units=100, init_stddev=stddev).weights for stddev in (None, 0.1))
    assert scaled["dense1.weight"].shape == (100, 7 * 7 * 6)
    assert scaled["dense1.weight"].var() == pytest.approx(2 / (7 * 7 * 6), rel=0.05)
    assert 0.19 < np.abs(fixed["dense1.weight"]).max() <= np.float32(0.2)
    assert not scaled["conv2.bias"].any()


def test_weights_are_shared_with_every_trainer_but_not_with_arrays():
    net, batch = digit_network(), batch_of(4)
    first, second = nn.Trainer(net), nn.Trainer(net)
    before = net.weights["dense2.bias"]
    first.step(*batch)
    assert not before.any() and not before.flags.writeable and net.weights["dense2.bias"].all()
    assert first.score(*batch) == second.score(*batch)
    net.weights["dense2.weight"] = np.zeros((10, 16), np.float32)
    first.weights["dense2.bias"] = before
    assert first.score(*batch).loss == second.score(*batch).loss == pytest.approx(np.log(10))


def test_threads_take_turns(tmp_path):
    shared, alone, batch = nn.Trainer(digit_network(), threads=2), nn.Trainer(digit_network(), threads=2), batch_of(8)

    def work(index):
        shared.step(*batch)
        shared.gradients(*batch_of(1 + index % 9))
        shared.save(tmp_path / f"{index}.onnx")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(24)))
    for _ in range(24):
        alone.step(*batch)
    assert same_weights(shared.weights, alone.weights)


IMAGES, LABELS = batch_of(2)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (IMAGES[:, :27], LABELS, "input 'image': expected float32[batch,28,28,1], got float32[2,27,28,1]"),
        (IMAGES[..., 0], LABELS, "got float32[2,28,28]"),
        (IMAGES.astype(np.float64), LABELS, "got float64[2,28,28,1]"),
        (IMAGES[:0], LABELS[:0], "input 'image': expected a batch of one or more samples"),
        (None, LABELS, "input 'image': expected a batch"),
        (["a", "b"], LABELS, "x: expected an array of numbers"),
        ([[1], [1, 2]], LABELS, "input 'image': "),
        ({"picture": IMAGES}, LABELS, "expected a dict of the inputs ['image'], got ['picture']"),
        (IMAGES, [1, 2, 3], "input 'image' has 2 samples, but y has 3"),
        (IMAGES, [1, 10], "the label 10 is outside the 10 classes"),
        (IMAGES, [-1, 1], "the label -1 is outside the 10 classes"),
        (IMAGES, [1.0, 2.0], "an integer class for each sample, got float64[2]"),
        (IMAGES, np.eye(2, 10, dtype=np.int32), "an integer class for each sample, got int32[2, 10]"),
        (IMAGES * np.nan, LABELS, "lower learning_rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_batch_is_named_and_changes_nothing(x, y, message):
    trainer, untouched = nn.Trainer(digit_network()), nn.Trainer(digit_network())
    with refused(message):
        trainer.step(x, y)
    assert trainer.step(np.asfortranarray(IMAGES), LABELS.astype(np.uint8)) == untouched.step(IMAGES, LABELS)
    assert same_weights(trainer.weights, untouched.weights)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net, x: net.input(28), "expected the shape of a sample"),
        (lambda net, x: net.input((None, 28)), "each size of an input to be an integer from 1"),
        (lambda net, x: net.input((3,), name="input1"), "the name 'input1' is taken"),
        (lambda net, x: net.dense(x, 3, name=""), "expected a printable name"),
        (lambda net, x: net.conv(x, 0, 3), "expected channels to be an integer from 1"),
        (lambda net, x: net.conv(x, 4, (3, 3, 3)), "expected size to be an integer"),
        (lambda net, x: net.conv(x, 4, 3, groups=2), "conv1: 2 groups don't divide both 3 and 4 channels"),
        (lambda net, x: net.conv(x, 4, 3, padding="full"), "expected padding to be 'same' or 'valid', got 'full'"),
        (
            lambda net, x: net.conv(x, 4, 9, padding="valid"),
            "conv1: a window of 9x9 doesn't fit in float32[batch,8,8,3]",
        ),
        (lambda net, x: net.conv(net.flatten(x), 4, 3), "expected images [batch, height, width, channels]"),
        (lambda net, x: net.max_pool(x, 2, stride=0), "expected stride to be an integer from 1"),
        (lambda net, x: net.dense(x, 4, activation="swish"), "expected an activation among relu, "),
        (lambda net, x: net.add(x, net.max_pool(x, 2)), "add1: expected samples of one shape, got [8,8,3] and [4,4,3]"),
        (lambda net, x: net.flatten(nn.Network().input((2,))), "expected a value of this network, got one of another"),
        (lambda net, x: net.flatten(IMAGES), "expected a value of this network, got a ndarray"),
        (lambda net, x: net.save("net.onnx"), "the network has no output yet"),
        (lambda net, x: nn.Trainer(net), "the network has no output yet"),
        (lambda net, x: (net.output(x), net.flatten(x)), "the network has its output"),
        (lambda net, x: (net.output(x), nn.Trainer(net)), "the network has no weights to train"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_layer_is_named_and_adds_no_weights(mistake, message):
    net = nn.Network()
    with refused(message):
        mistake(net, net.input((8, 8, 3)))
    assert not net.weights


def test_a_layer_too_large_for_any_memory():
    net = nn.Network()
    with pytest.raises(tercel.Error, match="dense1: ") as raised:
        net.dense(net.input((2**30,)), 2**30)
    assert raised.value.kind == "limit_exceeded"


@pytest.mark.parametrize(
    "setting",
    [
        {"loss": "hinge"},
        {"optimizer": "lion"},
        {"learning_rate": -1},
        {"learning_rate": np.nan},
        {"momentum": 1},
        {"threads": 0},
    ],
    ids=str,
)
def test_bad_settings(setting):
    with refused(f"expected {next(iter(setting))} to be "):
        nn.Trainer(digit_network(), **setting)


def test_bad_weights():
    weights = digit_network().weights
    with refused("dense2.bias: expected float32[10], got float32[9]"):
        weights["dense2.bias"] = np.zeros(9, np.float32)
    with refused("dense2.bias: expected float32[10], got float64[10]"):
        weights["dense2.bias"] = np.zeros(10)
    with refused("there are no weights named 'dense3.bias'"):
        weights["dense3.bias"] = np.zeros(10, np.float32)
    assert weights.get("dense3.bias") is None


def test_bad_targets_for_saving(tmp_path):
    with refused("expected the extension .tflite, .circle, .onnx or .mnn"):
        digit_network().save(tmp_path / "net.h5")
    with pytest.raises(tercel.Error, match="missing"):
        digit_network().save(tmp_path / "missing/net.onnx")
    with refused("input 'image' is float32[1,1,28,28], so its batch can't be 4"):
        nn.Trainer(tercel.load(DIGITS)).save(tmp_path / "net.onnx", batch=4)
    assert not list(tmp_path.iterdir())


def test_models_that_cannot_be_trained(tmp_path):
    with refused("expected a Network or a model from tercel.load, got a str"):
        nn.Trainer(str(DIGITS))
    with refused("the network has no weights to train"):
        nn.Trainer(tercel.load(identity("float32", [1, 3])))
    tercel.quantize(DIGITS, tmp_path / "int8.tflite", np.load(SEVEN))
    with pytest.raises(tercel.Error, match="the model is quantized"):
        nn.Trainer(tercel.load(tmp_path / "int8.tflite"))
