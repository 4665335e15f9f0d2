import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

@type_check_only
class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...

_Input: TypeAlias = ArrayLike | _SupportsDLPack
_Array = TypeVar("_Array", bound=_Input)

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
        self,
        inputs: Mapping[str, _Input] | list[_Array] | tuple[_Input, ...],
        /,
        signature: str | None = None,
        *,
        out: Mapping[str, Any] | Sequence[Any] | None = None,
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
def _restore_model(contents: bytes, path: bytes, operators: Any, /) -> Model: ...
def _about(model: Model, /) -> tuple[str, str, str, str, str, int, dict[str, str]]: ...
def _tensor_tables(model: Model, /) -> tuple[list[Any], dict[str, tuple[int, dict[str, int], dict[str, int]]]]: ...
def _output_shapes(model: Model, input_shapes: Sequence[Sequence[int]], /) -> list[list[int]]: ...
def _resized(model: Model, input_shapes: Sequence[Sequence[int]], /) -> Model: ...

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

_Pair: TypeAlias = tuple[str, str, str, str, float]

def _convert(
    source: bytes, target: bytes, inputs: object, channels_last: bool | None, signature: str | None, expose_state: bool
) -> tuple[float | None, list[str]]: ...
def _diff(
    a: bytes, b: bytes, inputs: object, tolerance: float, signature: str | None
) -> tuple[bool, list[_Pair], list[_Pair], _Pair | None, list[str]]: ...
def _draw_graph(model: bytes, picture: bytes) -> None: ...

class _Ranges(enum.Enum):
    minmax = 0
    percentile = 1
    mse = 2

class _QuantizeOptions:
    ranges: _Ranges
    bias_correction: bool
    max_error: float | None
    mean: list[float]
    std: list[float]
    bgr: bool
    width: int
    height: int
    threads: int

def _quantize(
    source: bytes,
    target: bytes,
    data: bytes,
    arrays: dict[str, object],
    weights_only: str,
    options: _QuantizeOptions,
    progress: Callable[[str, int, int], object] | None,
    /,
) -> tuple[float | None, list[tuple[str, str, bool, float, float]], list[str]]: ...
