"""Runs a file in its format's own runtime, with the default settings that its users have."""

import importlib
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from ai_edge_litert.interpreter import OpResolverType

import tercel
from support.mnn_models import apart, run_in_mnn
from support.tflite_models import Oracle


def run_in_litert(path, inputs):
    return Oracle(path.read_bytes(), kernels=OpResolverType.AUTO).run(inputs)


def run_in_onnxruntime(path, inputs, optimize=True):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})


def run_in_onert(path, inputs):
    """In a child process, since it aborts on some files."""

    return apart(lambda: importlib.import_module("onert").infer.session(str(path)).infer(list(inputs)))


def run_at_home(path: Path, inputs):
    """Takes and gives lists in the model's order. The inputs are cast to the types that the file declares."""
    model = tercel.load(path)
    inputs = [np.asarray(x, port.dtype) for x, port in zip(inputs, model.inputs, strict=True)]
    if path.suffix == ".mnn":
        feeds = {port.name: x for port, x in zip(model.inputs, inputs, strict=True)}
        return run_in_mnn(path.absolute(), feeds, [port.name for port in model.outputs])
    return {".tflite": run_in_litert, ".onnx": run_in_onnxruntime, ".circle": run_in_onert}[path.suffix](
        path.absolute(), inputs
    )
