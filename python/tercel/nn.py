"""Define a network and train it.

net = nn.Network(seed=1)
x = net.conv(net.input((28, 28, 1)), 32, 5, activation="relu")
net.output(net.dense(net.flatten(x), 10))
trainer = nn.Trainer(net, threads=2)
trainer.step(images, labels)
trainer.save("digits.onnx")
"""

import math
import numbers
import threading
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tercel import _core
from tercel._vision import _encoded, _Path, _refuse

__all__ = ["Network", "Score", "Trainer", "Value", "Weights"]

_Activation = Literal["relu", "relu6", "sigmoid", "tanh", "silu", "gelu", "hard_swish", "softmax"]
_Padding = Literal["same", "valid"]
_Channels = Literal["last", "first"]
_Pair = int | tuple[int, int]
_Inputs = ArrayLike | Mapping[str, ArrayLike]

_MAX_SIZE = 2**31 - 1
_MAX_THREADS = 1024


def _integer(what: str, value: object, least: int = 1, most: int = _MAX_SIZE) -> int:
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise _refuse(f"expected {what} to be an integer from {least} to {most}, got {value!r}")
    return int(value)


def _real(what: str, value: object, below: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < below:
        raise _refuse(f"expected {what} to be at least 0 and below {below:g}, got {value!r}")
    return float(value)


def _pair(what: str, value: _Pair) -> list[int]:
    sides = value if isinstance(value, tuple | list) and len(value) == 2 else (value, value)
    return [_integer(what, side) for side in sides]


def _is_first(what: str, value: object, first: str, second: str) -> bool:
    if value not in (first, second):
        raise _refuse(f"expected {what} to be {first!r} or {second!r}, got {value!r}")
    return value == first


class Value:
    """What a layer of a `Network` gives. `shape` starts with None, for the batch."""

    def __init__(self, network: "Network", index: int) -> None:
        self._network = network
        self._index = index
        self._sizes = network._native.sample_shape(index)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return (None, *self._sizes)

    def __repr__(self) -> str:
        return f"Value(shape={self.shape})"


class Weights(Mapping[str, NDArray[np.float32]]):
    """A network's parameters by name. Reading one gives a read-only copy; assign an array to change it."""

    def __init__(self, native: _core._Network, lock: "threading.RLock") -> None:
        self._native = native
        self._lock = lock

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        with self._lock:
            if name not in self:
                raise KeyError(name)
            values = self._native.weight(self._native.names().index(name))
        values.flags.writeable = False
        return values

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        with self._lock:
            if name not in self:
                raise _refuse(f"there are no weights named {name!r}; there are {list(self)}")
            self._native.set_weight(self._native.names().index(name), values)

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        with self._lock:
            return iter(self._native.names())

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _save(native: _core._Network, path: _Path, batch: int | None, channels: _Channels | None) -> list[str]:
    last = None if channels is None else _is_first("channels", channels, "last", "first")
    return native.save(_encoded(path), None if batch is None else _integer("batch", batch), last)


class Network:
    """Float32 layers, added one by one until `output`. Images are [batch, height, width, channels].

    Weights start from a truncated normal of `init_stddev`, or else scaled by their fan-in, and biases from zero.
    A layer without a `name` is numbered within its kind: conv1, conv2.
    """

    def __init__(self, *, seed: int = 0, init_stddev: float | None = None) -> None:
        stddev = None if init_stddev is None else _real("init_stddev", init_stddev)
        self._native = _core._Network(_integer("seed", seed, 0, 2**64 - 1), stddev)
        self._lock = threading.RLock()
        self._names: set[str] = set()
        self._has_output = False

    def input(self, shape: tuple[int, ...], *, name: str | None = None) -> Value:
        """`shape` is that of one sample."""
        if not isinstance(shape, tuple | list) or not shape:
            raise _refuse(f"expected the shape of a sample, such as (28, 28, 1), got {shape!r}")
        sizes = [_integer("each size of an input", size) for size in shape]
        return self._add("input", name, lambda name: self._native.input(name, sizes))

    def conv(
        self,
        x: Value,
        channels: int,
        size: _Pair,
        *,
        stride: _Pair = 1,
        padding: _Padding = "same",
        groups: int = 1,
        activation: _Activation | None = None,
        name: str | None = None,
    ) -> Value:
        """Adds NAME.weight, [channels, height, width, x's channels / groups], and NAME.bias."""
        window = _pair("size", size), _pair("stride", stride), _is_first("padding", padding, "same", "valid")
        channels, groups = _integer("channels", channels), _integer("groups", groups)
        return self._add(
            "conv", name, lambda name: self._native.conv(name, self._image(x), channels, *window, groups), activation
        )

    def dense(self, x: Value, units: int, *, activation: _Activation | None = None, name: str | None = None) -> Value:
        """Along the last axis. Adds NAME.weight, [units, x's last size], and NAME.bias."""
        units = _integer("units", units)
        return self._add("dense", name, lambda name: self._native.dense(name, self._own(x), units), activation)

    def max_pool(self, x: Value, size: _Pair, *, stride: _Pair | None = None, padding: _Padding = "valid") -> Value:
        """The stride is `size` unless given."""
        return self._pool("max_pool", x, size, stride, padding)

    def average_pool(self, x: Value, size: _Pair, *, stride: _Pair | None = None, padding: _Padding = "valid") -> Value:
        """The stride is `size` unless given. Padding doesn't count towards an average."""
        return self._pool("average_pool", x, size, stride, padding)

    def flatten(self, x: Value) -> Value:
        return self._add("flatten", None, lambda name: self._native.flatten(name, self._own(x)))

    def activation(self, x: Value, function: _Activation) -> Value:
        """A softmax is along the last axis."""
        self._check_activation(function)
        return self._add(function, None, lambda name: self._native.activation(name, self._own(x), function))

    def add(self, a: Value, b: Value) -> Value:
        """Of two values of one shape."""
        return self._add("add", None, lambda name: self._native.add(name, self._own(a), self._own(b)))

    def output(self, x: Value, *, name: str = "output") -> None:
        """Ends the network, which can then be trained and saved."""
        with self._lock:
            self._check_new_layer(name)
            self._native.finish(name, self._own(x))
            self._has_output = True

    @property
    def weights(self) -> Weights:
        return Weights(self._native, self._lock)

    def save(self, path: _Path, *, batch: int | None = None, channels: _Channels | None = None) -> list[str]:
        """Write a .tflite, .circle, .onnx or .mnn file, whole or not at all. Its batch is open unless one is given.

        `channels` is as for `tercel.convert`. Returns notes on what the format holds in another way.
        """
        with self._lock:
            return _save(self._finished(), path, batch, channels)

    def _finished(self) -> _core._Network:
        if not self._has_output:
            raise _refuse("the network has no output yet; call output() with its last value")
        return self._native

    def _own(self, x: Value) -> int:
        if not isinstance(x, Value) or x._network is not self:
            given = "one of another" if isinstance(x, Value) else f"a {type(x).__name__}"
            raise _refuse(f"expected a value of this network, got {given}")
        return x._index

    def _image(self, x: Value) -> int:
        index = self._own(x)
        if len(x.shape) != 4:
            raise _refuse(f"expected images [batch, height, width, channels], got the shape {x.shape}")
        return index

    def _pool(self, kind: str, x: Value, size: _Pair, stride: _Pair | None, padding: _Padding) -> Value:
        strides = _pair("size", size) if stride is None else _pair("stride", stride)
        window = _pair("size", size), strides, _is_first("padding", padding, "same", "valid")
        average = kind == "average_pool"
        return self._add(kind, None, lambda name: self._native.pool(name, self._image(x), average, *window))

    @staticmethod
    def _check_activation(function: object) -> None:
        if function not in get_args(_Activation):
            raise _refuse(f"expected an activation among {', '.join(get_args(_Activation))}, got {function!r}")

    def _check_new_layer(self, name: object) -> None:
        if self._has_output:
            raise _refuse("the network has its output, so nothing can be added")
        if not isinstance(name, str) or not name or not name.isprintable():
            raise _refuse(f"expected a printable name, got {name!r}")
        if name in self._names:
            raise _refuse(f"the name {name!r} is taken")

    def _add(
        self, kind: str, name: str | None, build: Callable[[str], int], activation: _Activation | None = None
    ) -> Value:
        if activation is not None:
            self._check_activation(activation)
        with self._lock:
            if name is None:
                name = next(free for number in count(1) if (free := f"{kind}{number}") not in self._names)
            self._check_new_layer(name)
            value = Value(self, build(name))
            self._names.add(name)
            return value if activation is None else self.activation(value, activation)


class Score(NamedTuple):
    """Of one batch. `loss` is the mean over it. `accuracy` is from 0 to 1, or None for the mean squared error."""

    loss: float
    accuracy: float | None


class Trainer:
    """Trains all weights of a `Network` in place, or a copy of those of a float model.

    `x` is a batch for the only input, or a dict with one for each. For "cross_entropy", `y` has each sample's class,
    and the output is logits or their softmax. For "mean_squared", `y` is float32 in the output's shape.
    `momentum` is also Adam's first decay rate. Calls from several threads take turns.
    """

    def __init__(
        self,
        network: Network | _core.Model,
        *,
        loss: Literal["cross_entropy", "mean_squared"] = "cross_entropy",
        optimizer: Literal["adam", "sgd"] = "adam",
        learning_rate: float = 1e-3,
        momentum: float = 0.9,
        threads: int = 1,
    ) -> None:
        self._classifies = _is_first("loss", loss, "cross_entropy", "mean_squared")
        is_adam = _is_first("optimizer", optimizer, "adam", "sgd")
        settings = _real("momentum", momentum, 1), _integer("threads", threads, 1, _MAX_THREADS)
        self.learning_rate = learning_rate
        if isinstance(network, Network):
            self._network, self._lock = network._finished(), network._lock
        elif isinstance(network, _core.Model):
            self._network, self._lock = _core._Network(network), threading.RLock()
        else:
            raise _refuse(f"expected a Network or a model from tercel.load, got a {type(network).__name__}")
        with self._lock:
            self._native = _core._Trainer(self._network, self._classifies, is_adam, *settings)
            self._input_names = self._network.input_names()

    @property
    def learning_rate(self) -> float:
        """It may be changed between steps."""
        return self._learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._learning_rate = _real("learning_rate", rate, float(np.finfo(np.float32).max))

    @property
    def weights(self) -> Weights:
        return Weights(self._network, self._lock)

    def step(self, x: _Inputs, y: ArrayLike) -> Score:
        """Update the weights once. The score is that before the update."""
        inputs, targets = self._batch(x, y)
        with self._lock:
            loss, correct = self._native.step(inputs, targets, self._learning_rate)
        if not math.isfinite(loss):
            raise _refuse(
                f"the loss is {loss}, so the weights were left as they were; "
                "check the batch for NaN and its scale, or start again with a lower learning_rate"
            )
        return self._score(loss, correct, targets)

    def score(self, x: _Inputs, y: ArrayLike) -> Score:
        """Changes nothing."""
        inputs, targets = self._batch(x, y)
        with self._lock:
            return self._score(*self._native.score(inputs, targets), targets)

    def gradients(self, x: _Inputs, y: ArrayLike) -> dict[str, NDArray[np.float32]]:
        """Of the mean loss, under the names of `weights`. Changes nothing."""
        batch = self._batch(x, y)
        with self._lock:
            return dict(zip(self.weights, self._native.gradients(*batch), strict=True))

    def save(self, path: _Path, *, batch: int | None = None, channels: _Channels | None = None) -> list[str]:
        """As `Network.save`."""
        with self._lock:
            return _save(self._network, path, batch, channels)

    def _score(self, loss: float, correct: int, targets: NDArray[np.generic]) -> Score:
        return Score(loss, correct / len(targets) if self._classifies else None)

    def _batch(self, x: _Inputs, y: ArrayLike) -> tuple[list[NDArray[np.generic]], NDArray[np.generic]]:
        names = self._input_names
        given = x if isinstance(x, Mapping) else {names[0]: x}
        if set(given) != set(names):
            raise _refuse(f"expected a dict of the inputs {names}, got {list(given) if given is x else 'one array'}")
        inputs, targets = [_array(f"input {name!r}", given[name]) for name in names], _array("y", y)
        for name, values in zip(names, inputs, strict=True):
            if len(values) != len(targets):
                raise _refuse(f"input {name!r} has {len(values)} samples, but y has {len(targets)}")
        if not self._classifies:
            return inputs, targets
        if targets.ndim != 1 or targets.dtype.kind not in "iu":
            raise _refuse(
                f"expected y to be an integer class for each sample, got {targets.dtype}{list(targets.shape)}"
            )
        return inputs, targets.astype(np.int64)


def _array(what: str, values: ArrayLike) -> NDArray[np.generic]:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise _refuse(f"{what}: {error}") from None
    if array.ndim == 0 or len(array) == 0:
        raise _refuse(f"{what}: expected a batch of one or more samples, got the shape {array.shape}")
    return array
