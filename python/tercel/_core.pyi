import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array = TypeVar("_Array", bound=ArrayLike)

__version__: str

class Error(Exception):
    kind: Literal["invalid_model", "unsupported", "invalid_input", "limit_exceeded"]

class Quantization:
    @property
    def scales(self) -> tuple[float, ...]: ...
    @property
    def zero_points(self) -> tuple[int, ...]: ...
    @property
    def axis(self) -> int: ...

class TensorInfo:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int | str | None, ...]: ...
    @property
    def quantization(self) -> Quantization | None: ...

class Signature:
    @property
    def name(self) -> str: ...
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...

class Model:
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
    @property
    def signatures(self) -> list[Signature]: ...
    @property
    def format(self) -> str: ...
    @property
    def operator_counts(self) -> dict[str, int]: ...

class Session:
    def __init__(self, model: Model, *, threads: int = 1, reference: bool = False) -> None: ...
    def run(
        self, inputs: Mapping[str, ArrayLike] | list[_Array] | tuple[ArrayLike, ...], /, signature: str | None = None
    ) -> dict[str, NDArray[Any]]: ...
    def reset(self) -> None: ...

def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    /,
    *,
    custom_operators: Mapping[str, Callable[[list[Any], dict[str, Any]], Any]] | None = None,
) -> Model: ...
def simd_target() -> str: ...
def _operator_names() -> list[tuple[str, list[str]]]: ...

_MAX_PIXELS: int

class _Image:
    @staticmethod
    def load(path: bytes, max_pixels: int, /) -> _Image: ...
    @staticmethod
    def decode(file: bytes, max_pixels: int, /) -> _Image: ...
    @staticmethod
    def of(pixels: NDArray[np.uint8], max_pixels: int, /) -> _Image: ...

@type_check_only
class _Task:
    def __init__(
        self,
        model: Model,
        label_file: bytes,
        labels: list[str],
        mean: list[float],
        std: list[float],
        bgr: bool,
        size: list[int],
        threads: int,
        /,
    ) -> None: ...
    def __call__(self, image: _Image, top: int, threshold: float, /) -> list[tuple[Any, ...]]: ...
    @property
    def notes(self) -> list[str]: ...

class _Classifier(_Task): ...
class _Detector(_Task): ...
