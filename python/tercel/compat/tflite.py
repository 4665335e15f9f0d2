"""In place of `tflite_runtime.interpreter`, `ai_edge_litert.interpreter` and `tf.lite`.

import tercel.compat.tflite as tflite

interpreter = tflite.Interpreter(model_path="detect.tflite")
"""

import enum
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

import tercel
from tercel import _core
from tercel.compat._errors import raising

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]

_NUMPY_NAMES = {"INT4": "int8", "STRING": "bytes"}


class OpResolverType(enum.Enum):
    """All give the results of the reference kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: dict[str, str] | None = None) -> NoReturn:
    """Raises what TFLite does for a delegate that it can't load, so that programs fall back on the CPU."""
    raise ValueError(f"Failed to load delegate from {library}: Tercel runs on the CPU and takes no delegates")


class _Tensor(NamedTuple):
    name: str
    type: str
    shape: list[int]
    shape_signature: list[int]
    quantization: tercel.Quantization
    contents: Callable[[], bytes] | None

    @property
    def dtype(self) -> np.dtype[Any]:
        name = _NUMPY_NAMES.get(self.type, self.type.lower())
        return np.dtype(name if name in np.sctypeDict else object)

    def details(self, index: int, shape: Sequence[int]) -> dict[str, Any]:
        scales, zero_points = self.quantization.scales, self.quantization.zero_points
        return {
            "name": self.name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(self.shape_signature or shape, np.int32),
            "dtype": self.dtype.type,
            "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": np.array(scales, np.float32),
                "zero_points": np.array(zero_points, np.int32),
                "quantized_dimension": self.quantization.axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def admits(self, shape: Sequence[int]) -> bool:
        declared = self.shape_signature or self.shape
        return len(shape) == len(declared) and all(d in (-1, size) for d, size in zip(declared, shape, strict=True))


class Interpreter:
    """Runs a .tflite or .circle model. Tensors have the file's own indices."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: object = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
    ) -> None:
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("expected either `model_path` or `model_content`")
        if experimental_delegates:
            raise ValueError("experimental_delegates: Tercel runs on the CPU and takes no delegates")
        if experimental_preserve_all_tensors:
            raise ValueError("experimental_preserve_all_tensors: Tercel keeps no intermediate tensors")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < -1):
            raise ValueError(f"num_threads: expected an integer of at least -1, got {num_threads!r}")
        self._threads = len(os.sched_getaffinity(0)) if num_threads == -1 else num_threads or 1
        with raising(ValueError):
            self._declared = self._model = tercel.load(source)
            if self._model.format not in ("tflite", "circle"):
                raise ValueError(f"expected a TFLite model, got one of the format {self._model.format}")
            self._session = tercel.Session(self._model, threads=self._threads)
        subgraphs, self._signatures = _core._tensor_tables(self._model)
        self._tables = [[_Tensor(*row) for row in rows] for rows, _, _ in subgraphs]
        self._inputs: list[int] = subgraphs[0][1]
        self._outputs: list[int] = subgraphs[0][2]
        self._shapes = {index: self._tables[0][index].shape for index in self._inputs}
        self._arrays: dict[int, NDArray[Any]] = {}  # Of the inputs, and of the outputs once something needs them.
        self._is_allocated = False

    def allocate_tensors(self) -> None:
        if self._is_allocated:
            return
        with raising(RuntimeError):
            model = self._model_for([self._shapes[index] for index in self._inputs])
            if model is not self._model:
                self._model, self._session = model, tercel.Session(model, threads=self._threads)
        kept = {index: array for index, array in self._arrays.items() if list(array.shape) == self._shapes.get(index)}
        self._arrays = {i: np.zeros(self._shapes[i], self._tensor(i).dtype) for i in self._inputs} | kept
        self._is_allocated = True

    def _model_for(self, shapes: list[list[int]]) -> tercel.Model:
        if all(self._tensor(index).admits(shape) for index, shape in zip(self._inputs, shapes, strict=True)):
            return self._declared
        try:
            _core._output_shapes(self._model, shapes)
        except tercel.Error:
            return _core._resized(self._declared, shapes)
        return self._model

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        tensor, shape = self._tensor(input_index), np.asarray(tensor_size, np.int64).reshape(-1).tolist()
        if input_index not in self._inputs or any(size < 0 for size in shape):
            raise ValueError(f"tensor {input_index} {tensor.name!r} is not an input that can have the shape {shape}")
        if strict and not tensor.admits(shape):
            raise RuntimeError(
                f"input {tensor.name!r}: expected {tensor.shape_signature or tensor.shape}, got {shape}; "
                "only -1 changes with `strict`"
            )
        if shape != self._shapes[input_index]:
            self._shapes[input_index], self._is_allocated = shape, False

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        name, array = self._tensor(tensor_index).name, np.asarray(value)
        if tensor_index not in self._shapes:
            raise ValueError(f"tensor {tensor_index} {name!r} is not an input")
        target = self._array(tensor_index)
        if (array.dtype, array.shape) != (target.dtype, target.shape):
            expected, given = (f"{x.dtype}{list(x.shape)}" for x in (target, array))
            raise ValueError(f"input {tensor_index} {name!r}: expected {expected}, got {given}")
        target[...] = array

    def invoke(self) -> None:
        if not self._is_allocated:
            raise RuntimeError("call allocate_tensors() before invoke()")
        try:
            results = self._session.run([self._arrays[index] for index in self._inputs])
        except tercel.Error as error:
            raise RuntimeError(str(error)) from error
        self._arrays.update(zip(self._outputs, results.values(), strict=True))

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        """A copy of an input, an output or a constant."""
        tensor = self._tensor(tensor_index, subgraph_index)
        if tensor.contents and tensor.type not in _NUMPY_NAMES:
            return np.frombuffer(tensor.contents(), tensor.dtype).reshape(tensor.shape).copy()
        if subgraph_index != 0:
            raise ValueError(f"tensor {tensor_index} {tensor.name!r} of subgraph {subgraph_index} is not a constant")
        return self._array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives the array of an input or output itself. Call it anew after each `invoke`."""
        return lambda: self._array(tensor_index)

    def reset_all_variables(self) -> None:
        self._session.reset()

    def get_input_details(self) -> list[dict[str, Any]]:
        return [self._details(index) for index in self._inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        return [self._details(index) for index in self._outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        if subgraph_index == 0:
            return [self._details(index) for index in range(len(self._tables[0]))]
        return [tensor.details(index, tensor.shape) for index, tensor in enumerate(self._table(subgraph_index))]

    def num_subgraphs(self) -> int:
        return len(self._tables)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {key: {"inputs": list(ins), "outputs": list(outs)} for key, (_, ins, outs) in self._signatures.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        keys = [signature.name for signature in self._declared.signatures]
        if signature_key is None and len(keys) == 1:
            signature_key = keys[0]
        if signature_key is None or signature_key not in keys:
            raise ValueError(f"expected one of the signatures {keys}, got {signature_key!r}")
        return SignatureRunner(self, signature_key)

    def _table(self, subgraph: int) -> list[_Tensor]:
        if not 0 <= subgraph < len(self._tables):
            raise ValueError(f"there is no subgraph {subgraph}: the model has {len(self._tables)}")
        return self._tables[subgraph]

    def _tensor(self, index: int, subgraph: int = 0) -> _Tensor:
        table = self._table(subgraph)
        if not 0 <= index < len(table):
            raise ValueError(f"there is no tensor {index}: the model has {len(table)}")
        return table[index]

    def _array(self, index: int) -> NDArray[Any]:
        if not self._is_allocated:
            raise ValueError("call allocate_tensors() before a tensor is read or written")
        if index not in self._arrays:
            if index not in self._outputs:
                raise ValueError(f"tensor {index} {self._tensor(index).name!r} is not kept: it is no input or output")
            with raising(RuntimeError):
                shapes = _core._output_shapes(self._model, [self._shapes[i] for i in self._inputs])
            for output, shape in zip(self._outputs, shapes, strict=True):
                tensor = self._tensor(output)
                self._arrays.setdefault(output, np.zeros(tensor.shape if -1 in shape else shape, tensor.dtype))
        return self._arrays[index]

    def _details(self, index: int) -> dict[str, Any]:
        tensor = self._tensor(index)
        if self._is_allocated and index in self._outputs:
            return tensor.details(index, self._array(index).shape)
        return tensor.details(index, self._shapes.get(index, tensor.shape))


class SignatureRunner:
    """Runs one signature on arrays by name. It shares its interpreter's state."""

    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        self._interpreter, self._key = interpreter, signature_key
        self._subgraph, self._inputs, self._outputs = interpreter._signatures[signature_key]
        self._latest: dict[int, tuple[int, ...]] = {}

    def __call__(self, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        interpreter = self._interpreter
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"wrong input names: expected {list(self._inputs)}, got {list(inputs)}")
        shapes = {self._inputs[name]: np.shape(value) for name, value in inputs.items()}
        if self._subgraph == 0:
            for index, shape in shapes.items():
                interpreter.resize_tensor_input(index, shape)
            interpreter.allocate_tensors()
        with raising(ValueError):
            results = interpreter._session.run(inputs, self._key)
        self._latest = shapes | {index: results[name].shape for name, index in self._outputs.items()}
        return {name: results[name] for name in self._outputs}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        return self._details(self._inputs)

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        return self._details(self._outputs)

    def _details(self, indices: dict[str, int]) -> dict[str, dict[str, Any]]:
        table = self._interpreter._table(self._subgraph)
        return {name: table[i].details(i, self._latest.get(i, table[i].shape)) for name, i in indices.items()}
