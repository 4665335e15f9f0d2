"""Takes a fuzzer's corpus of models through the ordinary build.

Its compiler is not the fuzzer's, and may evaluate arguments in another order. It also has the tools.
"""

import contextlib
import faulthandler
import math
import sys
import tempfile
from pathlib import Path

import numpy as np

import tercel

SECONDS = 120
MOST_ELEMENTS = 100_000
SUFFIXES = (".tflite", ".circle", ".onnx", ".mnn")


def inputs_for(model):
    """None if they would be large, or of a type that NumPy lacks."""
    shapes = [[size if isinstance(size, int) else 2 for size in port.shape] for port in model.inputs]
    if any(math.prod(size or 1 for size in shape) > MOST_ELEMENTS for shape in shapes):
        return None
    random = np.random.default_rng(0)
    return [random.integers(2, size=shape).astype(port.dtype) for port, shape in zip(model.inputs, shapes, strict=True)]


def replay(path, target):
    """Anything but an answer or a `tercel.Error` is a finding."""
    try:
        model = tercel.load(path)
        inputs = inputs_for(model)
    except tercel.Error:
        return
    calls = [lambda: tercel.draw_graph(path, target.with_suffix(".dot"))]
    if inputs is not None:
        calls += [
            lambda: tercel.Session(model).run(inputs, timeout=1),
            lambda: tercel.Session(model, reference=True).run(inputs, timeout=1),
            lambda: tercel.convert(path, target, inputs),
            lambda: tercel.quantize(path, target, {f"input_{i}": x[None] for i, x in enumerate(inputs)}),
            lambda: tercel.quantize(path, target, weights_only="int8"),
        ]
    for call in calls:
        with contextlib.suppress(tercel.Error):
            call()


def main():
    for name, value in {"memory": 2**29, "tensor_bytes": 2**18, "nodes": 5000, "loop_iterations": 50}.items():
        tercel.set_limit(name, value)
    corpus = Path(sys.argv[1])
    paths, latest = sorted(corpus.iterdir()), corpus.with_suffix(".latest")
    print(f"{corpus}: replaying {len(paths)} models; after a failure, {latest} names the one", flush=True)
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        for index, path in enumerate(paths):
            latest.write_text(str(path))
            faulthandler.dump_traceback_later(SECONDS, exit=True)
            replay(path, Path(folder, "model" + SUFFIXES[index % len(SUFFIXES)]))
    faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
