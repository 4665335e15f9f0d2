"""How each engine is called: at its fastest setting that keeps the model's precision.

Three of the packages report usage over the network by default. They are imported here so that they don't.
"""

import importlib
import importlib.metadata
import importlib.util
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Run = Callable[[], Sequence[Array]]
"""One timed call: sets the inputs, runs, and reads the outputs in the model's order."""


@dataclass(frozen=True)
class Job:
    """A model to run. The names come from its home runtime, for the engines that lose the model's order."""

    model: Path
    inputs: list[Array]
    threads: int = 1
    input_names: tuple[str, ...] = ()
    output_names: tuple[str, ...] = ()
    sequence: bool = False


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    module = importlib.import_module("onnxruntime")
    module.set_default_logger_severity(3)
    return module


def _import_openvino() -> Any:
    # Importing the conversion tool sends a usage event. The runtime reads both formats without it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    return importlib.import_module("openvino")


def _import_litert() -> Any:
    return importlib.import_module("ai_edge_litert.interpreter")


def tensor_names(model: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of the model's inputs and outputs, according to its home runtime."""
    if model.suffix == ".tflite":
        reader = _import_litert().Interpreter(str(model))
        inputs, outputs = reader.get_input_details(), reader.get_output_details()
        return tuple(tensor["name"] for tensor in inputs), tuple(tensor["name"] for tensor in outputs)
    if model.suffix == ".mnn":
        info = importlib.import_module("MNN").nn.load_module_from_file(str(model), [], []).get_info()
        return tuple(info["inputNames"]), tuple(info["outputNames"])
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    reader = runtime.InferenceSession(model, options)
    return tuple(tensor.name for tensor in reader.get_inputs()), tuple(tensor.name for tensor in reader.get_outputs())


def _load_tercel(tercel: Any, job: Job) -> Run:
    session = tercel.Session(tercel.load(str(job.model)), threads=job.threads)
    if job.model.suffix != ".mnn":
        return lambda: list(session.run(job.inputs).values())
    # The converter loses the order of inputs and outputs.
    feeds = dict(zip(job.input_names, map(_narrowed, job.inputs), strict=True))

    def run() -> list[Array]:
        outputs = session.run(feeds)
        return [outputs[name] for name in job.output_names]

    return run


def _load_litert(litert: Any, job: Job) -> Run:
    interpreter = litert.Interpreter(str(job.model), num_threads=job.threads)  # XNNPACK is the default delegate.
    interpreter.allocate_tensors()
    feeds = list(zip((tensor["index"] for tensor in interpreter.get_input_details()), job.inputs, strict=True))
    outputs = [tensor["index"] for tensor in interpreter.get_output_details()]

    def run() -> list[Array]:
        for index, values in feeds:
            interpreter.set_tensor(index, values)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def _load_onnxruntime(runtime: Any, job: Job) -> Run:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.add_session_config_entry("session.x64quantprecision", "1")  # Without VNNI, int8 products would saturate.
    session = runtime.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])
    feeds = dict(zip(job.input_names, job.inputs, strict=True))
    return lambda: list(session.run(job.output_names, feeds))


def _load_openvino(openvino: Any, job: Job) -> Run:
    core = openvino.Core()
    model = core.read_model(job.model)
    if model.is_dynamic():
        model.reshape({index: list(values.shape) for index, values in enumerate(job.inputs)})
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": job.threads}
    compiled = core.compile_model(model, "CPU", {**settings, "ENABLE_HYPER_THREADING": True})
    request = compiled.create_infer_request()
    feeds = [(request.get_tensor(name).data, values) for name, values in zip(job.input_names, job.inputs, strict=True)]
    outputs = [compiled.output(name) for name in job.output_names]

    def run() -> list[Array]:
        for buffer, values in feeds:
            buffer[...] = values
        results = request.infer(share_outputs=True)
        return [results[output].copy() for output in outputs]

    return run


def _narrowed(values: Array) -> Array:
    """For the engines whose converters turn 64-bit integers into 32-bit ones."""
    return values.astype(np.int32) if values.dtype == np.int64 else values


def _convert_mnn(job: Job, converted: Path, *options: str) -> None:
    # The `mnnconvert` command wraps this extension in code that installs a logging client and reports each call.
    source = ["-f", job.model.suffix[1:].upper(), "--modelFile", str(job.model)]
    importlib.import_module("_tools").mnnconvert(["mnnconvert", *source, "--MNNModel", str(converted), *options])


def _load_mnn(mnn: Any, job: Job) -> Run:
    runtime = mnn.nn.create_runtime_manager(({"backend": "CPU", "precision": "high", "numThread": job.threads},))
    names = list(job.input_names), list(job.output_names)
    # With shapes fixed, MNN gives wrong results on models with branches or recurrent layers.
    module = mnn.nn.load_module_from_file(str(job.model), *names, runtime_manager=runtime, shape_mutable=job.sequence)
    expr = mnn.expr
    declared = module.get_info()["inputs"]
    feeds = [(_narrowed(values), x.data_format, x.dtype) for values, x in zip(job.inputs, declared, strict=True)]

    def feed(values: Array, layout: Any, dtype: Any) -> Any:
        if layout == expr.NC4HW4:
            return expr.convert(expr.const(values, list(values.shape), expr.NCHW, dtype), layout)
        return expr.const(values, list(values.shape), layout, dtype)

    def run() -> list[Array]:
        outputs = module.forward([feed(*arguments) for arguments in feeds])
        outputs = [expr.convert(y, expr.NCHW) if y.data_format == expr.NC4HW4 else y for y in outputs]
        return [y.read().copy() for y in outputs]

    return run


def _convert_ncnn(job: Job, converted: Path) -> None:
    # The package's Python half imports PyTorch; the program inside it needs nothing.
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise RuntimeError("pnnx is not installed")
    source = converted.with_name("source.onnx")  # pnnx writes its by-products beside its input.
    source.symlink_to(job.model.resolve())
    shapes = ",".join(f"{list(x.shape)}{x.dtype.kind}{x.itemsize * 8}" for x in job.inputs).replace(" ", "")
    files = [f"ncnnparam={converted}", f"ncnnbin={converted.with_suffix('.bin')}"]
    command = [str(Path(package.origin).with_name("pnnx")), str(source), f"inputshape={shapes}", "fp16=0", *files]
    if status := subprocess.run(command, check=False).returncode:
        raise RuntimeError(f"pnnx ended with status {status}")
    for by_product in converted.parent.glob("source*"):
        by_product.unlink()


def _load_ncnn(ncnn: Any, job: Job) -> Run:
    net = ncnn.Net()
    net.opt.num_threads = job.threads
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(job.model)) or net.load_model(str(job.model.with_suffix(".bin"))):
        raise RuntimeError("can't load the converted model")
    # ncnn has no batch axis and no scalars.
    feeds = [np.atleast_1d(_narrowed(x[0] if x.shape[:1] == (1,) else x)) for x in job.inputs]

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            for index, values in enumerate(feeds):
                extractor.input(f"in{index}", ncnn.Mat(values).clone())
            results = [extractor.extract(f"out{index}") for index in range(len(job.output_names))]
            if any(status for status, _ in results):
                raise RuntimeError("can't run the converted model")
            return [np.array(values) for _, values in results]

    return run


@dataclass(frozen=True)
class Engine:
    title: str
    package: str
    formats: tuple[str, ...]
    import_module: Callable[[], Any]
    load: Callable[[Any, Job], Run]
    convert: Callable[..., None] | None = None  # Takes a job, the file to write, and any options.
    converted_name: str = ""


_BOTH = (".onnx", ".tflite")
_ALL = (*_BOTH, ".mnn")
TERCEL, MNN = "tercel", "mnn"
ENGINES = {
    TERCEL: Engine("Tercel", "tercel", _ALL, lambda: importlib.import_module("tercel"), _load_tercel),
    "litert": Engine("LiteRT", "ai-edge-litert", (".tflite",), _import_litert, _load_litert),
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime", (".onnx",), import_onnxruntime, _load_onnxruntime),
    "openvino": Engine("OpenVINO", "openvino", _BOTH, _import_openvino, _load_openvino),
    MNN: Engine("MNN", "MNN", _ALL, lambda: importlib.import_module("MNN"), _load_mnn, _convert_mnn, "model.mnn"),
    "ncnn": Engine(
        "ncnn", "ncnn", (".onnx",), lambda: importlib.import_module("ncnn"), _load_ncnn, _convert_ncnn, "model.param"
    ),
}
HOME = {".onnx": "onnxruntime", ".tflite": "litert", ".mnn": MNN}


def version(name: str) -> str | None:
    """None when the engine is not installed."""
    try:
        if name == TERCEL:
            tercel = ENGINES[name].import_module()
            return f"{tercel.__version__} ({tercel.simd_target()})"
        return importlib.metadata.version(ENGINES[name].package)
    except ImportError:
        return None
