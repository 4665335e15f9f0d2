"""Converting, comparing and drawing model files."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from tercel import _core
from tercel._vision import _encoded, _Path, _refuse

_Inputs = Mapping[str, ArrayLike] | Sequence[ArrayLike]


class Conversion(NamedTuple):
    """`difference` is the largest in any output, as a share of that output's largest magnitude.

    It is None if the models couldn't be run. `notes` says why, and what the target holds in another way or not at all.
    """

    difference: float | None
    notes: list[str]


class TensorPair(NamedTuple):
    """A tensor of the first model and its counterpart. `error` is max|b - a| / max|a|, over real values."""

    name_a: str
    name_b: str
    operator_a: str
    operator_b: str
    error: float


class Difference(NamedTuple):
    """`layers` is in the first model's order. `same` speaks of the outputs alone."""

    same: bool
    outputs: list[TensorPair]
    layers: list[TensorPair]
    first_divergence: TensorPair | None
    notes: list[str]


def convert(
    source: _Path,
    target: _Path,
    inputs: _Inputs | None = None,
    *,
    channels: Literal["last", "first"] | None = None,
    signature: str | None = None,
    expose_state: bool = False,
) -> Conversion:
    """Write `source` as a .tflite, .circle, .onnx or .mnn file, and compare the two on `inputs` or on seeded ones.

    `channels` moves those of the inputs and outputs that have four dimensions. `signature` becomes the only graph.
    `expose_state` makes each variable an input and an output. The target appears whole or not at all.
    """
    if channels not in ("last", "first", None):
        raise _refuse(f"expected channels to be 'last', 'first' or None, got {channels!r}")
    last = None if channels is None else channels == "last"
    return Conversion(*_core._convert(_encoded(source), _encoded(target), inputs, last, signature, expose_state))


def diff(
    a: _Path, b: _Path, inputs: _Inputs | None = None, *, tolerance: float = 1e-4, signature: str | None = None
) -> Difference:
    """Run two models of any formats on the same inputs, and compare their outputs and their layers.

    `inputs` are for `a`, as `Session.run` takes them, and are adapted to `b`. Without any, seeded ones are made.
    """
    same, outputs, layers, first, notes = _core._diff(_encoded(a), _encoded(b), inputs, tolerance, signature)
    return Difference(
        same,
        [TensorPair(*pair) for pair in outputs],
        [TensorPair(*pair) for pair in layers],
        None if first is None else TensorPair(*first),
        notes,
    )


def draw_graph(model: _Path, picture: _Path) -> None:
    """Draw the model's main graph as an .svg file, which needs Graphviz's `dot`, or as a .dot file."""
    _core._draw_graph(_encoded(model), _encoded(picture))
