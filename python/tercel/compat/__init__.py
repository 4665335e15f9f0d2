"""Tercel behind the interfaces of other runtimes: `tercel.compat.tflite` and `tercel.compat.onnxruntime`."""
