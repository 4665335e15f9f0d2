"""Run .tflite, .circle, .onnx and .mnn networks on the CPU.

model = tercel.load("detect.tflite")
session = tercel.Session(model, threads=2)
outputs = session.run({"image": pixels})
"""

from tercel import nn
from tercel._core import (
    Error,
    Model,
    Quantization,
    Session,
    Signature,
    TensorInfo,
    __version__,
    limits,
    load,
    set_limit,
    simd_target,
)
from tercel._quantize import QuantizedLayer, QuantizeReport, quantize
from tercel._tools import Conversion, Difference, TensorPair, convert, diff, draw_graph
from tercel._train import TrainEpoch, TrainReport, TrainScore, train
from tercel._vision import Classification, Classifier, Detection, Detector

__all__ = [
    "Classification",
    "Classifier",
    "Conversion",
    "Detection",
    "Detector",
    "Difference",
    "Error",
    "Model",
    "Quantization",
    "QuantizeReport",
    "QuantizedLayer",
    "Session",
    "Signature",
    "TensorInfo",
    "TensorPair",
    "TrainEpoch",
    "TrainReport",
    "TrainScore",
    "__version__",
    "convert",
    "diff",
    "draw_graph",
    "limits",
    "load",
    "nn",
    "quantize",
    "set_limit",
    "simd_target",
    "train",
]
