import os
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array = TypeVar("_Array", bound=ArrayLike)

__version__: str

class Error(Exception):
    kind: Literal["invalid_model", "unsupported", "invalid_input", "limit_exceeded"]

class TensorInfo:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int | str | None, ...]: ...

class Model:
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
    @property
    def format(self) -> str: ...
    @property
    def operator_counts(self) -> dict[str, int]: ...

class Session:
    def __init__(self, model: Model, *, threads: int = 1, reference: bool = False) -> None: ...
    def run(
        self, inputs: Mapping[str, ArrayLike] | list[_Array] | tuple[ArrayLike, ...], /
    ) -> dict[str, NDArray[Any]]: ...

def load(source: str | os.PathLike[str] | bytes | bytearray | memoryview, /) -> Model: ...
def simd_target() -> str: ...
