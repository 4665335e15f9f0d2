import enum
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, overload, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

@type_check_only
class _SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...

_Input: TypeAlias = ArrayLike | _SupportsDLPack
_Array = TypeVar("_Array", bound=_Input)

__version__: str

class Error(Exception):
    kind: Literal["invalid_model", "unsupported", "invalid_input", "limit_exceeded", "cancelled"]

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
        timeout: float = ...,
    ) -> dict[str, NDArray[Any]]: ...
    def cancel(self) -> None: ...
    def reset(self) -> None: ...

def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview,
    /,
    *,
    custom_operators: Mapping[str, Callable[[list[Any], dict[str, Any]], Any]] | None = None,
) -> Model: ...
def limits() -> dict[str, int]: ...
def set_limit(name: str, value: int) -> None: ...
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

class _ImageOptions:
    def __init__(self, mean: list[float], std: list[float], bgr: bool, size: list[int], max_pixels: int, /) -> None: ...

@type_check_only
class _Task:
    def __init__(
        self,
        model: Model,
        label_file: bytes,
        labels: list[str],
        image: _ImageOptions,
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
    image: _ImageOptions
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

class _TrainLoss(enum.Enum):
    cross_entropy = 0
    mse = 1

class _TrainOptimizer(enum.Enum):
    adam = 0
    sgd = 1

class _TrainOptions:
    epochs: int | None
    learning_rate: float | None
    batch: int
    optimizer: _TrainOptimizer
    momentum: float
    loss: _TrainLoss
    seed: int
    from_scratch: bool
    init_stddev: float | None
    new_head: bool
    freeze: list[str]
    validation: float | None
    image: _ImageOptions
    threads: int

def _train(
    source: bytes,
    target: bytes,
    data: bytes,
    arrays: dict[str, object],
    plot: bytes,
    options: _TrainOptions,
    progress: Callable[[str, int, int, tuple[float, float | None] | None], object] | None,
    /,
) -> tuple[list[tuple[tuple[float, float | None], tuple[float, float | None] | None]], int, bool, bool, list[str]]: ...

class _Network:
    @overload
    def __init__(self, seed: int, stddev: float | None, /) -> None: ...
    @overload
    def __init__(self, model: Model, /) -> None: ...
    def input(self, name: str, sample_shape: list[int], /) -> int: ...
    def conv(
        self, name: str, x: int, channels: int, taps: list[int], strides: list[int], same: bool, groups: int, /
    ) -> int: ...
    def pool(self, name: str, x: int, average: bool, taps: list[int], strides: list[int], same: bool, /) -> int: ...
    def dense(self, name: str, x: int, units: int, /) -> int: ...
    def flatten(self, name: str, x: int, /) -> int: ...
    def activation(self, name: str, x: int, function: str, /) -> int: ...
    def add(self, name: str, a: int, b: int, /) -> int: ...
    def sample_shape(self, x: int, /) -> list[int]: ...
    def finish(self, name: str, output: int, /) -> None: ...
    def input_names(self) -> list[str]: ...
    def names(self) -> list[str]: ...
    def weight(self, index: int, /) -> NDArray[np.float32]: ...
    def set_weight(self, index: int, values: object, /) -> None: ...
    def save(self, path: bytes, batch: int | None, channels_last: bool | None, /) -> list[str]: ...

class _Trainer:
    def __init__(
        self, network: _Network, classifies: bool, is_adam: bool, momentum: float, threads: int, /
    ) -> None: ...
    def step(self, x: list[NDArray[np.generic]], y: object, learning_rate: float, /) -> tuple[float, int]: ...
    def score(self, x: list[NDArray[np.generic]], y: object, /) -> tuple[float, int]: ...
    def gradients(self, x: list[NDArray[np.generic]], y: object, /) -> list[NDArray[np.float32]]: ...
