"""Converting, comparing and drawing model files."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from tercel import _core
from tercel._vision import _encoded, _Path

_Inputs = Mapping[str, ArrayLike] | Sequence[ArrayLike]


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
