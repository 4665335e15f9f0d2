"""How the time to a first result grows with the number of operators: python -m bench.graph_sizes."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

import tercel

SIZES = (10_000, 100_000)
ROUNDS = 5  # The sizes take turns, since a machine's speed drifts.
SHAPE = (1, 4, 2, 2)


def value(index: int) -> str:
    return f"v{max(index, 0)}"


def node(kind: str, inputs: list[str], index: int, **attributes: Any) -> NodeProto:
    return helper.make_node(kind, inputs, [value(index + 1)], **attributes)


def chain(i: int) -> NodeProto:
    return node("Sin", [value(i)], i)


def residual(i: int) -> NodeProto:
    steps = [("Conv", [value(i), "w"]), ("Relu", [value(i)]), ("Add", [value(i), value(i - 2)])]
    return node(*steps[i % 3], i)


def transposed(i: int) -> NodeProto:
    return node("Tanh", [value(i)], i) if i % 2 else node("Transpose", [value(i)], i, perm=[0, 1, 3, 2])


def long_lived(i: int) -> NodeProto:
    """Half of the values are alive at once."""
    return node("Max", [value(i), value(i // 2)], i)


GRAPHS = (chain, residual, transposed, long_lived)


def model_of(make_node: Callable[[int], NodeProto], size: int) -> bytes:
    ports = [helper.make_tensor_value_info(value(i), TensorProto.FLOAT, SHAPE) for i in (0, size)]
    weights = numpy_helper.from_array(np.full((4, 4, 1, 1), -0.1, np.float32), "w")
    graph = helper.make_graph([make_node(i) for i in range(size)], "scaling", ports[:1], ports[1:], [weights])
    return bytes(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    )


def seconds(path: Path) -> tuple[float, float]:
    """To load, and from there to the first result."""
    start = time.process_time()
    model = tercel.load(path)
    loaded = time.process_time()
    tercel.Session(model).run([np.ones(SHAPE, np.float32)])
    return loaded - start, time.process_time() - loaded


def main() -> None:
    print("| Graph | Load | 10 times the operators | First run | 10 times the operators |\n|---|---:|---:|---:|---:|")
    # A process for each load, as a user has: in a warm one, only the small graph would find its pages mapped already.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        paths = [Path(folder, f"{size}.onnx") for size in SIZES]
        for graph in GRAPHS:
            for path, size in zip(paths, SIZES, strict=True):
                path.write_bytes(model_of(graph, size))
            least = np.min([list(pool.map(seconds, paths)) for _ in range(ROUNDS)], axis=0)
            cells = [f"{small * 1000:.0f} ms | {large / small:.1f}x" for small, large in zip(*least, strict=True)]
            print(f"| {graph.__name__} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
