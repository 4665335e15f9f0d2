"""Run .tflite and .onnx networks on the CPU.

model = tercel.load("detect.tflite")
session = tercel.Session(model, threads=2)
outputs = session.run({"image": pixels})
"""

from tercel._core import Error, Model, Session, TensorInfo, __version__, load, simd_target

__all__ = ["Error", "Model", "Session", "TensorInfo", "__version__", "load", "simd_target"]
