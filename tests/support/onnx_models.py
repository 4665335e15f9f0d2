"""Builds small ONNX models, and holds Tercel against ONNX Runtime on them."""

import os
from dataclasses import dataclass

import numpy as np
from onnx import helper, numpy_helper

from support.compare import check_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

DEFAULT_OPSET = 21
IR_VERSION = 10


@dataclass
class Weight:
    """An operand that is stored in the model, not fed to it."""

    array: np.ndarray


def ints(*values):
    return Weight(np.array(values, np.int64))


def floats(*values):
    return Weight(np.array(values, np.float32))


def random(*shape, dtype=np.float32, seed=0):
    """Standard normal floats, small integers or booleans. The same arguments give the same array."""
    generator = np.random.default_rng([seed, *shape])
    kind = np.dtype(dtype).kind
    if kind == "f":
        return np.asarray(generator.standard_normal(shape), dtype)
    low, high = {"b": (0, 2), "u": (0, 10), "i": (-9, 10)}[kind]
    return np.asarray(generator.integers(low, high, shape), dtype)


def tensor_info(name, shape, dtype=np.float32):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def make_model(nodes, inputs, outputs, weights=None, opset=DEFAULT_OPSET):
    """`inputs` are value infos, `outputs` names, and `weights` arrays by name."""
    initializers = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "test", inputs, results, initializers)
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", opset)])


def single_node(op_type, *operands, opset=DEFAULT_OPSET, outputs=1, open_shapes=False, **attributes):
    """A model of one node called "node", and its inputs by name.

    An operand is an array to feed, a `Weight`, or None for one that is left out. With `open_shapes`, the dimensions of
    the first operand are unknown until it runs.
    """
    named = {f"x{index}": operand for index, operand in enumerate(operands) if operand is not None}
    weights = {name: operand.array for name, operand in named.items() if isinstance(operand, Weight)}
    feeds = {name: np.asarray(operand) for name, operand in named.items() if name not in weights}
    inputs = [
        tensor_info(name, [None] * array.ndim if open_shapes and name == "x0" else array.shape, array.dtype)
        for name, array in feeds.items()
    ]
    operand_names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op_type, operand_names, results, name="node", **attributes)
    return make_model([node], inputs, results, weights, opset), feeds


class Network:
    """Builds a model node by node. Values are called v0, v1 and so on."""

    def __init__(self):
        self.nodes, self.feeds, self.weights = [], {}, {}

    def _new_name(self):
        return f"v{len(self.nodes) + len(self.feeds) + len(self.weights)}"

    def _store(self, arrays, array):
        name = self._new_name()
        arrays[name] = np.asarray(array)
        return name

    def input(self, array):
        return self._store(self.feeds, array)

    def add(self, op_type, *operands, **attributes):
        """An operand is a value's name, an array to store, or None for one that is left out."""
        names = [(x or "") if isinstance(x, str | None) else self._store(self.weights, x) for x in operands]
        result = self._new_name()
        self.nodes.append(helper.make_node(op_type, names, [result], **attributes))
        return result

    def model(self, *outputs):
        inputs = [tensor_info(name, array.shape, array.dtype) for name, array in self.feeds.items()]
        model = make_model(self.nodes, inputs, outputs, self.weights)
        model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in {n.domain for n in self.nodes} - {""})
        return model


def run_onnxruntime(model, feeds):
    """The outputs in the model's order, from the graph as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, feeds)


def check_against_onnxruntime(model, feeds, tolerance=1e-5):
    check_model(model.SerializeToString(), feeds, run_onnxruntime(model, feeds), tolerance)


def check_node(op_type, *operands, tolerance=1e-5, **options):
    """Checks `single_node`'s model with fixed dimensions, and with open ones."""
    for open_shapes in (False, True):
        check_against_onnxruntime(*single_node(op_type, *operands, open_shapes=open_shapes, **options), tolerance)


def check_node_gives(expected, op_type, *operands, tolerance=1e-5, **options):
    """Like `check_node`, with a list of results from another oracle."""
    for open_shapes in (False, True):
        model, feeds = single_node(op_type, *operands, open_shapes=open_shapes, outputs=len(expected), **options)
        check_model(model.SerializeToString(), feeds, expected, tolerance)
