"""Classifiers and detectors that work from a photo."""

import os
import sys
import threading
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tercel import _core

_Path = str | os.PathLike[str]
_Bytes = bytes | bytearray | memoryview
_Image = _Path | _Bytes | NDArray[np.uint8]


class Classification(NamedTuple):
    label: str
    class_index: int
    score: float


class Detection(NamedTuple):
    """`box` is (left, top, right, bottom) in the image's pixels."""

    label: str
    class_index: int
    score: float
    box: tuple[float, float, float, float]


def _refuse(message: str) -> _core.Error:
    error = _core.Error(message)
    error.kind = "invalid_input"
    return error


def _encoded(path: _Path) -> bytes:
    encoded = os.fsencode(path)
    if not encoded or b"\0" in encoded:
        raise _refuse(f"{os.fspath(path)!r} is not a path")
    return encoded


def _to_image(image: _Image, max_pixels: int) -> _core._Image:
    if isinstance(image, str | os.PathLike):
        return _core._Image.load(_encoded(image), max_pixels)
    if isinstance(image, bytes | bytearray | memoryview):
        return _core._Image.decode(bytes(image), max_pixels)
    pixels = np.ascontiguousarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        raise _refuse(f"expected an image of uint8[height, width, 3], got {pixels.dtype}{list(pixels.shape)}")
    return _core._Image.of(pixels, max_pixels)


def _numbers(values: float | Sequence[float] | None) -> list[float]:
    return [] if values is None else [float(value) for value in np.ravel(values)]


def _image_options(
    mean: float | Sequence[float] | None,
    std: float | Sequence[float] | None,
    bgr: bool,
    size: tuple[int, int] | None,
    max_pixels: int,
) -> _core._ImageOptions:
    if size is not None and len(size) != 2:
        raise _refuse(f"expected a size of (width, height), got {size}")
    return _core._ImageOptions(_numbers(mean), _numbers(std), bgr, list(size or ()), max_pixels)


class _Task:
    _native_type: ClassVar["type[_core._Classifier | _core._Detector]"]

    def __init__(
        self,
        model: _core.Model | _Path | _Bytes,
        *,
        labels: _Path | Sequence[str] | None = None,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        bgr: bool = False,
        size: tuple[int, int] | None = None,
        max_pixels: int = _core._MAX_PIXELS,
        threads: int = 1,
    ) -> None:
        """The model gets (pixel - mean) / std, for pixels from 0 to 255, and blue first if `bgr`.

        `labels` is a file or the names. Like `mean` and `std`, it overrides the model's metadata. `size` is
        (width, height), for a model that leaves that open.
        """
        image = _image_options(mean, std, bgr, size, max_pixels)
        if isinstance(labels, str | os.PathLike):
            label_file, names = _encoded(labels), []
        else:
            label_file, names = b"", [] if labels is None else list(labels)
        model = model if isinstance(model, _core.Model) else _core.load(model)
        self._native = self._native_type(model, label_file, names, image, threads)
        self._max_pixels = max_pixels
        self._lock = threading.Lock()

    def _run(self, image: _Image, top: int | None, threshold: float) -> list[tuple[Any, ...]]:
        if top is not None and top < 1:
            raise _refuse(f"expected a top of at least 1, got {top}")
        decoded = _to_image(image, self._max_pixels)
        with self._lock:
            return self._native(decoded, top or sys.maxsize, threshold)

    def __repr__(self) -> str:
        return f"<tercel.{type(self).__name__} {'; '.join(self._native.notes)}>"


class Classifier(_Task):
    """Names what a picture shows. Its `repr` tells how pictures are prepared and where the labels come from."""

    _native_type = _core._Classifier

    def __call__(self, image: _Image, *, top: int | None = 5, threshold: float = 0.0) -> list[Classification]:
        """The likeliest classes of a JPEG or PNG file, its bytes, or an array of RGB pixels."""
        return [Classification(*found) for found in self._run(image, top, threshold)]


class Detector(_Task):
    """Finds objects in a picture. Its `repr` tells how pictures are prepared and where the labels come from."""

    _native_type = _core._Detector

    def __call__(self, image: _Image, *, top: int | None = None, threshold: float = 0.5) -> list[Detection]:
        """The objects in a JPEG or PNG file, its bytes, or an array of RGB pixels, by falling score."""
        return [Detection(*found) for found in self._run(image, top, threshold)]
