"""Tercel behind ONNX's backend interface. Only this module needs the `onnx` package.

outputs = tercel.onnx_backend.prepare(onnx.load("model.onnx"), threads=2).run([pixels])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import tercel

__all__ = ["Backend", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(base.BackendRep):
    def __init__(self, model: tercel.Model, options: Mapping[str, Any]) -> None:
        self._session = tercel.Session(
            model, **{key: options[key] for key in ("threads", "reference") & options.keys()}
        )
        self._outputs = base.namedtupledict("Outputs", [output.name for output in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list, a dictionary or a single array. The outputs can be indexed by position and by name."""
        feeds = inputs if isinstance(inputs, Mapping | list | tuple) else [inputs]
        return self._outputs(*self._session.run(feeds).values())


class Backend(base.Backend):
    """Of the keyword arguments, `threads` and `reference` go to `tercel.Session`. Others are for other backends."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            tercel.load(model.SerializeToString())
        except tercel.Error:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
        """Raises `tercel.Error` for a model that is invalid or not supported."""
        if not cls.supports_device(device):
            raise ValueError(f"Tercel runs on the CPU, not on {device!r}")
        return _Prepared(tercel.load(model.SerializeToString()), kwargs)

    @classmethod
    def run_model(cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, as of `opset_version` or else the newest, on an array for each input that it names."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        feeds = {name: np.asarray(value) for name, value in inputs.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for name, array in feeds.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.get("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.run_model(model, feeds, device, **kwargs)


# ONNX's tools take a module with these functions for a backend.
is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
