"""What other runtimes make of Tercel's conversions: `python -m bench.exported FOLDER`, which keeps the models."""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

import tercel
from bench.engines import import_onnxruntime
from bench.generated import generate
from bench.mobilenet import mobilenet_v2

ROUNDS = 300


def generated(folder: Path, name: str) -> Path:
    if not (folder / name).exists():
        generate(folder / name)
    return next((folder / name).glob("logits.*"))


def milliseconds_in_onnxruntime(paths: list[Path]) -> list[float]:
    """On one thread. The models take turns, so that all meet the same noise."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(path, options) for path in paths]
    times: list[list[float]] = [[] for _ in paths]
    for _ in range(ROUNDS):
        for session, own in zip(sessions, times, strict=True):
            (port,) = session.get_inputs()
            feeds = {port.name: np.ones([1, *port.shape[1:]], np.float32)}
            start = time.perf_counter()
            session.run(None, feeds)
            own.append(1000 * (time.perf_counter() - start))
    return [statistics.median(own) for own in times]


def main(folder: Path) -> None:
    tercel.convert(generated(folder, "resnet50"), folder / "resnet50.tflite")
    print("ResNet-50 as TFLite:", tercel.load(folder / "resnet50.tflite").operator_counts)

    native, converted = folder / "native.onnx", folder / "converted.onnx"
    native.write_bytes(mobilenet_v2().SerializeToString())
    tercel.convert(generated(folder, "mobilenet-v2"), converted)
    before, after = milliseconds_in_onnxruntime([native, converted])
    print(f"MobileNetV2 in ONNX Runtime: {before:.2f} ms as NCHW, {after:.2f} ms from TFLite ({after / before:.2f}x)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
