"""In place of `onnxruntime`.

import tercel.compat.onnxruntime as ort

outputs = ort.InferenceSession("model.onnx").run(None, {"image": pixels})
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tercel
from tercel import __version__, _core
from tercel.compat._errors import raising
from tercel.compat._onnxruntime_options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    refuse,
)

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

_CPU = "CPUExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}

Provider = str | tuple[str, Mapping[str, Any]]


def get_available_providers() -> list[str]:
    return [_CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def disable_telemetry_events() -> None:
    """Tercel sends none."""


def set_default_logger_severity(level: int) -> None:
    """Tercel logs nothing."""


set_default_logger_verbosity = set_default_logger_severity


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _describe(info: tercel.TensorInfo) -> NodeArg:
    return NodeArg(info.name, f"tensor({_TYPE_NAMES.get(info.dtype.name, info.dtype.name)})", list(info.shape))


class InferenceSession:
    """Runs a model. Calls from several threads run at the same time, on shared weights."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self._options = sess_options or SessionOptions()
        if self._options.optimized_model_filepath:
            refuse("optimized_model_filepath")
        self.set_providers(providers, provider_options)
        self._threads = max(self._options.intra_op_num_threads, 0) or len(os.sched_getaffinity(0))
        with raising(RuntimeError):
            self._model = tercel.load(path_or_bytes)
            self._idle = [tercel.Session(self._model, threads=self._threads)]
        self._dtypes = {info.name: info.dtype for info in self._model.inputs}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        if run_options is not None and run_options.terminate:
            raise RuntimeError("the run options say to terminate")
        feeds = {
            name: np.array(value, self._dtypes.get(name)) if isinstance(value, list) else value
            for name, value in input_feed.items()
        }
        try:
            session = self._idle.pop()
        except IndexError:
            session = tercel.Session(self._model, threads=self._threads)
        try:
            results = session.run(feeds)
        except tercel.Error as error:
            raise (ValueError if error.kind == "invalid_input" else RuntimeError)(str(error)) from error
        finally:
            self._idle.append(session)
        try:
            return [results[name] for name in output_names or results]
        except KeyError as missing:
            raise ValueError(f"there is no output {missing}: the model has {list(results)}") from None

    def get_inputs(self) -> list[NodeArg]:
        return [_describe(info) for info in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_describe(info) for info in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(*_core._about(self._model))

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(
        self, providers: Sequence[Provider] | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Warns of any but the CPU's, as ONNX Runtime does of those that it lacks."""
        for provider in providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != _CPU:
                warnings.warn(f"the provider {name!r} is not available, so the model runs on the CPU", stacklevel=2)

    def disable_fallback(self) -> None:
        """There is only one provider."""

    enable_fallback = disable_fallback
