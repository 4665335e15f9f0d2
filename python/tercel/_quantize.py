"""Making a float model smaller and faster."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from tercel import _core
from tercel._vision import _encoded, _image_options, _Path, _refuse


class QuantizedLayer(NamedTuple):
    """Its errors are the RMS of the difference from the float model over the RMS of the float result.

    `own_error` is that in int8 on the float model's operands, and `accumulated_error` that in the written model.
    """

    name: str
    operation: str
    is_integer: bool
    own_error: float
    accumulated_error: float


class QuantizeReport(NamedTuple):
    """`error` is the largest difference in any output on any sample, as a share of that output's largest magnitude.

    It is None if the models couldn't be run, in which case a note says why.
    """

    error: float | None
    layers: list[QuantizedLayer]
    notes: list[str]


def quantize(
    source: _Path,
    target: _Path,
    calibration: _Path | ArrayLike | Mapping[str, ArrayLike] | None = None,
    *,
    ranges: Literal["minmax", "percentile", "mse"] | None = None,
    bias_correction: bool = True,
    max_error: float | None = None,
    weights_only: Literal["float16", "int8"] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool = False,
    size: tuple[int, int] | None = None,
    max_pixels: int = _core._MAX_PIXELS,
    threads: int = 1,
    progress: Callable[[str, int, int], object] | None = None,
) -> QuantizeReport:
    """Write `source` to `target`, in the format that its extension names, with int8 weights and activations.

    `calibration` is a folder of images, a .npz or .npy file, an array whose first axis counts samples, or a dict of
    such arrays by input name. `max_error` leaves the most harmful layers in float until the report's error is no more
    than it. With `weights_only` the arithmetic stays float, and `calibration` only serves to measure the error.
    `mean`, `std`, `bgr`, `size` and `max_pixels` prepare images as in `Classifier`. `progress` gets a stage's name, the
    steps done and their total.
    """
    if weights_only not in (None, "float16", "int8"):
        raise _refuse(f"expected 'float16' or 'int8' as weights_only, got {weights_only!r}")
    if weights_only and (ranges or max_error is not None or not bias_correction):
        raise _refuse("weights_only takes no ranges, bias_correction or max_error")
    if calibration is None and not weights_only:
        raise _refuse("expected calibration or weights_only")
    if isinstance(calibration, Mapping) and not calibration:
        raise _refuse("calibration: expected an array for each input, got none")
    if ranges is not None and ranges not in _core._Ranges.__members__:
        raise _refuse(f"expected 'minmax', 'percentile' or 'mse' as ranges, got {ranges!r}")

    options = _core._QuantizeOptions()
    if ranges is not None:
        options.ranges = _core._Ranges[ranges]
    options.bias_correction, options.max_error, options.threads = bias_correction, max_error, threads
    options.image = _image_options(mean, std, bgr, size, max_pixels)

    path = b""
    arrays: dict[str, object] = {}
    if isinstance(calibration, str | os.PathLike):
        path = _encoded(calibration)
    elif isinstance(calibration, Mapping):
        arrays = {str(key): array for key, array in calibration.items()}
    elif calibration is not None:
        arrays = {"x": calibration}
    error, layers, notes = _core._quantize(
        _encoded(source), _encoded(target), path, arrays, weights_only or "", options, progress
    )
    return QuantizeReport(error, [QuantizedLayer(*layer) for layer in layers], notes)
