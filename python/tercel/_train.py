"""Training and fine-tuning a model's file."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from tercel import _core
from tercel._vision import _encoded, _image_options, _Path, _refuse

_LOSSES = {"cross-entropy": _core._TrainLoss.cross_entropy, "mse": _core._TrainLoss.mse}


class TrainScore(NamedTuple):
    """Means over samples. `accuracy` is from 0 to 1, and None unless the loss is cross-entropy."""

    loss: float
    accuracy: float | None


class TrainEpoch(NamedTuple):
    training: TrainScore
    validation: TrainScore | None


class TrainReport(NamedTuple):
    """`saved_epoch` counts from 1, and is 0 if `progress` stopped training during the first.

    `saved` is False only if it did so before the first update.
    """

    epochs: list[TrainEpoch]
    saved_epoch: int
    stopped: bool
    saved: bool
    notes: list[str]


def _score(numbers: tuple[float, float | None] | None) -> TrainScore | None:
    return None if numbers is None else TrainScore(*numbers)


def _arrays(data: object) -> dict[str, object]:
    if isinstance(data, Mapping) and data:
        return {str(key): array for key, array in data.items()}
    if isinstance(data, tuple) and len(data) == 2:
        return {"x": data[0], "y": data[1]}
    raise _refuse(f"expected a path, a pair (x, y) or a dict of arrays as data, got {type(data).__name__}")


def train(
    source: _Path,
    target: _Path,
    data: _Path | tuple[ArrayLike, ArrayLike] | Mapping[str, ArrayLike],
    *,
    epochs: int | None = None,
    batch: int = 32,
    learning_rate: float | None = None,
    optimizer: Literal["adam", "sgd"] = "adam",
    momentum: float = 0.9,
    loss: Literal["cross-entropy", "mse"] = "cross-entropy",
    seed: int = 0,
    from_scratch: bool = False,
    init_stddev: float | None = None,
    new_head: bool = False,
    freeze: str | Sequence[str] = (),
    validation: float | None = None,
    plot: _Path | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool = False,
    size: tuple[int, int] | None = None,
    max_pixels: int = _core._MAX_PIXELS,
    threads: int | None = None,
    progress: Callable[[str, int, int, TrainScore | None], object] | None = None,
) -> TrainReport:
    """Train `source`, and write the epoch that validates best to `target`, in the format that its extension names.

    `data` is a folder with a subfolder of images for each class, a .npz, IDX files, a pair (x, y), or a dict of arrays
    named as in a .npz. The options are those of `tercel train`. `progress` gets a stage's name, the samples done, their
    total and the score so far; if it returns False, training stops and the best model so far is saved. So it is on
    Ctrl-C, before KeyboardInterrupt is raised.
    """
    if loss not in _LOSSES:
        raise _refuse(f"expected 'cross-entropy' or 'mse' as loss, got {loss!r}")
    if optimizer not in _core._TrainOptimizer.__members__:
        raise _refuse(f"expected 'adam' or 'sgd' as optimizer, got {optimizer!r}")
    if not 0 <= seed < 2**64:
        raise _refuse(f"expected a seed from 0 to 2**64 - 1, got {seed}")

    options = _core._TrainOptions()
    options.epochs, options.batch, options.learning_rate = epochs, batch, learning_rate
    options.optimizer, options.momentum, options.loss = _core._TrainOptimizer[optimizer], momentum, _LOSSES[loss]
    options.seed, options.from_scratch, options.init_stddev = seed, from_scratch, init_stddev
    options.new_head, options.freeze = new_head, [freeze] if isinstance(freeze, str) else list(freeze)
    options.validation, options.threads = validation, threads or 0
    options.image = _image_options(mean, std, bgr, size, max_pixels)

    def report(stage: str, done: int, total: int, score: tuple[float, float | None] | None) -> object:
        return progress and progress(stage, done, total, _score(score))

    path, arrays = (_encoded(data), {}) if isinstance(data, str | os.PathLike) else (b"", _arrays(data))
    plot_path = b"" if plot is None else _encoded(plot)
    scores, saved_epoch, stopped, saved, notes = _core._train(
        _encoded(source), _encoded(target), path, arrays, plot_path, options, report if progress else None
    )
    finished = [TrainEpoch(TrainScore(*own), _score(held)) for own, held in scores]
    return TrainReport(finished, saved_epoch, stopped, saved, notes)
