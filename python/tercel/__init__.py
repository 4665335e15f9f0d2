"""Run .tflite, .circle, .onnx and .mnn networks on the CPU.

model = tercel.load("detect.tflite")
session = tercel.Session(model, threads=2)
outputs = session.run({"image": pixels})
"""

from tercel._core import Error, Model, Quantization, Session, Signature, TensorInfo, __version__, load, simd_target
from tercel._tools import Difference, TensorPair, diff, draw_graph
from tercel._vision import Classification, Classifier, Detection, Detector

__all__ = [
    "Classification",
    "Classifier",
    "Detection",
    "Detector",
    "Difference",
    "Error",
    "Model",
    "Quantization",
    "Session",
    "Signature",
    "TensorInfo",
    "TensorPair",
    "__version__",
    "diff",
    "draw_graph",
    "load",
    "simd_target",
]
