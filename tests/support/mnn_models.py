"""Builds MNN files with MNN's own converter, so that they follow its schema and not Tercel's, and runs them in MNN."""

import importlib
import json
import os
import pickle
import tempfile
import traceback
from pathlib import Path

import numpy as np

from support.compare import check_model

DATA_TYPES = {"float32": "DT_FLOAT", "int32": "DT_INT32", "uint8": "DT_UINT8", "int8": "DT_INT8"}


def apart(function):
    """Calls it in a child process: MNN crashes on some files, and prints on most."""
    importlib.import_module("MNN")
    # The `mnnconvert` command wraps this extension in code that installs a logging client and reports each call.
    importlib.import_module("_tools")
    with tempfile.TemporaryDirectory() as folder:
        child = os.fork()
        if child == 0:
            status = 1
            try:
                os.chdir(folder)
                Path("result").write_bytes(pickle.dumps(function()))
                status = 0
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status == 0, f"MNN ended with status {status}"
        return pickle.loads(Path(folder, "result").read_bytes())


def convert(source: bytes, kind: str, *options: str, to: Path | None = None) -> bytes:
    """`kind` is ONNX, TFLITE, TF, MNN or JSON. A weight file is only kept beside `to`."""

    def run():
        Path("source").write_bytes(source)
        target = to or Path("model.mnn")
        arguments = ["mnnconvert", "-f", kind, "--modelFile", "source", "--MNNModel", str(target), *options]
        importlib.import_module("_tools").mnnconvert(arguments)
        return target.read_bytes()

    return apart(run)


def run_in_mnn(model: bytes | Path, inputs, output_names):
    """Takes a dict of inputs by name, and gives a list."""

    def run():
        mnn = importlib.import_module("MNN")
        expr = mnn.expr
        path = model
        if isinstance(model, bytes):
            path = Path("model.mnn")
            path.write_bytes(model)
        runtime = mnn.nn.create_runtime_manager(({"backend": "CPU", "precision": "high", "numThread": 1},))
        module = mnn.nn.load_module_from_file(
            str(path), list(inputs), list(output_names), runtime_manager=runtime, shape_mutable=True
        )
        feeds = []
        for values, declared in zip(inputs.values(), module.get_info()["inputs"], strict=True):
            packed = declared.data_format == expr.NC4HW4
            shape, layout = list(values.shape), expr.NCHW if packed else declared.data_format
            if values.dtype == np.int8:  # MNN's Python API can't make a constant of these.
                feed = expr.cast(expr.const(values.astype(np.int32), shape, layout, expr.int), expr.int8)
            else:
                feed = expr.const(values, shape, layout, declared.dtype)
            feeds.append(expr.convert(feed, expr.NC4HW4) if packed else feed)
        outputs = module.forward(feeds)
        assert len(outputs) == len(output_names), "MNN gave no result"
        outputs = [expr.convert(y, expr.NCHW) if y.data_format == expr.NC4HW4 else y for y in outputs]
        # An empty result can't be read.
        dtypes = {expr.float: np.float32, expr.int: np.int32, expr.uint8: np.uint8, expr.int8: np.int8}
        return [np.array(y.read()).reshape(y.shape) if y.size else np.zeros(y.shape, dtypes[y.dtype]) for y in outputs]

    return apart(run)


def with_unknown_value(one: bytes, two: bytes) -> bytes:
    """MNN's converter takes only the names of an enumeration, so 99 goes where the files of two known ones differ."""
    return bytes(first if first == second else 99 for first, second in zip(one, two, strict=True))


def blob(values, layout="NCHW"):
    values = np.asarray(values)
    name = values.dtype.name
    return {"dims": values.shape, "dataFormat": layout, "dataType": DATA_TYPES[name], f"{name}s": values.ravel()}


class Net:
    """A graph, operator by operator. Tensors are indices; tables and their fields have the names of MNN's schema."""

    def __init__(self):
        self.ops = []
        self.names = []
        self.inputs = {}
        self.fields = {}

    def op(self, kind, inputs=(), table=None, /, *, outputs=None, layout="NCHW", **fields):
        """Returns the result, or a list if the number of `outputs` is given."""
        results = list(range(len(self.names), len(self.names) + (outputs or 1)))
        self.names += [f"t{index}" for index in results]
        op = {"name": f"op{len(self.ops)}", "type": kind, "defaultDimentionFormat": layout}
        op |= {"inputIndexes": list(inputs), "outputIndexes": results}
        self.ops.append(op | ({"main_type": table, "main": fields} if table else {}))
        return results if outputs else results[0]

    def input(self, values, layout="NCHW", dims=None):
        """`values` are what the input is fed, and give its `dims` by default."""
        dims = values.shape if dims is None else dims
        index = self.op("Input", [], "Input", dims=dims, dtype=DATA_TYPES[values.dtype.name], dformat=layout)
        self.inputs[self.names[index]] = values
        return index

    def constant(self, values, layout="NCHW"):
        return self.op("Const", [], "Blob", **blob(values, layout))

    def build(self, *outputs) -> bytes:
        net = {"oplists": self.ops, "tensorName": self.names, "tensorNumber": len(self.names), "sourceType": "ONNX"}
        net |= {"outputName": [self.names[index] for index in outputs]} | self.fields
        return convert(json.dumps(net, default=lambda values: values.tolist()).encode(), "JSON")

    def check(self, *outputs, expected=None, tolerance=1e-5):
        """Holds Tercel against MNN or, where MNN can't be the oracle, against `expected`."""
        model = self.build(*outputs)
        if expected is None:
            expected = run_in_mnn(model, self.inputs, [self.names[index] for index in outputs])
        check_model(model, self.inputs, expected, tolerance)
