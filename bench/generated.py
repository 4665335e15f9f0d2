"""Classic architectures with seeded random weights, for the suite's models that have no recorded case.

`python -m bench.generated FOLDER` writes the one that the folder is named after: `model.*`, the same network without
its softmax as `logits.*`, and `input.npz`.
"""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bench.engines import Array, import_onnxruntime

SEED = 2024
HEALTHY_RMS = (0.02, 50.0)
RESIDUAL_GAIN = 0.3  # Keeps a chain of residual sums from doubling its variance at every block.
KERAS_NAMES = {"mobilenet-v2": "MobileNetV2", "mobilenet-v3-small": "MobileNetV3Small"}


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64))))


def check_activations(activations: Mapping[str, Array]) -> None:
    """Vanishing values would time denormals, and would make any engine's answer look right."""
    sizes = {name: rms(values) for name, values in activations.items()}
    for name, size in sizes.items():
        if not HEALTHY_RMS[0] <= size <= HEALTHY_RMS[1]:
            raise ValueError(f"activation {name} has RMS {size:.3g}, outside {HEALTHY_RMS}")
    print(f"{len(sizes)} activations, RMS {min(sizes.values()):.2f} to {max(sizes.values()):.2f}", file=sys.stderr)


def random_kernel(rng: np.random.Generator, shape: tuple[int, ...], fan_in: int) -> Array:
    return rng.normal(0, np.sqrt(2 / fan_in), shape).astype(np.float32)


def random_scale(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.uniform(0.8, 1.2, shape).astype(np.float32)


def random_offset(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    return rng.normal(0, 0.1, shape).astype(np.float32)


def _onnx_weight(rng: np.random.Generator, graph: Any, name: str, shape: tuple[int, ...]) -> Array:
    if len(shape) > 1:
        # Inception stores its classifier as 1x1x1000x1024.
        outputs = next((size for size in shape if size > 1), 1)
        return random_kernel(rng, shape, int(np.prod(shape)) // outputs)
    user = next(node for node in graph.node if name in node.input)
    role = list(user.input).index(name) if user.op_type == "BatchNormalization" else None
    if role == 1 and any(node.op_type == "Sum" and user.output[0] in node.input for node in graph.node):
        return RESIDUAL_GAIN * random_scale(rng, shape)
    return random_scale(rng, shape) if role in (1, 4) else random_offset(rng, shape)


def _write_onnx(name: str, folder: Path, rng: np.random.Generator) -> Array:
    import onnx
    from onnx import helper, numpy_helper

    light = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name.replace('-', '_')}.onnx")
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in light.graph.initializer}
    (image,) = (value for value in light.graph.input if value.name not in constants)
    nodes = [node for node in light.graph.node if node.op_type != "ConstantOfShape"]
    for node in light.graph.node:
        if node.op_type == "ConstantOfShape":
            constants[node.output[0]] = np.empty(constants[node.input[0]], np.float32)
    # MNN and ncnn assume a later opset's default axis, and would be disqualified on SqueezeNet for that alone.
    nodes[-1] = helper.make_node("Softmax", nodes[-1].input, nodes[-1].output, axis=1)
    used = {operand for node in nodes for operand in node.input}
    weights = [
        numpy_helper.from_array(_onnx_weight(rng, light.graph, key, old.shape) if old.dtype.kind == "f" else old, key)
        for key, old in constants.items()
        if key in used
    ]

    def build(steps: list[Any], outputs: list[str], output_type: Any) -> bytes:
        results = [helper.make_value_info(output, output_type) for output in outputs]
        graph = helper.make_graph(steps, name, [image], results, weights)
        return bytes(helper.make_model(graph, ir_version=4, opset_imports=light.opset_import).SerializeToString())

    pixels = rng.standard_normal([dim.dim_value for dim in image.type.tensor_type.shape.dim], np.float32)
    layers = [node.output[0] for node in nodes[:-1] if node.input[0] not in constants]
    probe = build(nodes[:-1], layers, helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None))
    activations = import_onnxruntime().InferenceSession(probe).run(None, {image.name: pixels})
    check_activations(dict(zip(layers, activations, strict=True)))

    for stem, steps in (("model", nodes), ("logits", nodes[:-1])):
        (folder / f"{stem}.onnx").write_bytes(build(steps, [steps[-1].output[0]], light.graph.output[0].type))
    return pixels


def _write_keras(name: str, folder: Path, rng: np.random.Generator) -> Array:
    import keras
    import tensorflow as tf

    pixels = rng.standard_normal((1, 224, 224, 3), np.float32)
    options = {"include_preprocessing": False} if "v3" in name else {}
    logits = getattr(keras.applications, KERAS_NAMES[name])(
        input_tensor=keras.Input(batch_shape=pixels.shape), weights=None, classifier_activation=None, **options
    )
    # Layers come in execution order, so each batch norm is fitted to what the finished layers before it produce.
    for layer in logits.layers:
        shapes = [tuple(weight.shape) for weight in layer.weights]
        if isinstance(layer, keras.layers.BatchNormalization):
            power = rms(np.asarray(keras.Model(logits.input, layer.input)(pixels))) ** 2
            scale, shift, mean = random_scale(rng, shapes[0]), *(random_offset(rng, shapes[0]) for _ in range(2))
            layer.set_weights([scale, shift, mean * power**0.5, random_scale(rng, shapes[0]) * power])
        elif shapes:
            taps = shapes[0][:2] if isinstance(layer, keras.layers.DepthwiseConv2D) else shapes[0][:-1]
            kernel = random_kernel(rng, shapes[0], int(np.prod(taps)))
            layer.set_weights([kernel, *(random_offset(rng, shape) for shape in shapes[1:])])

    probe = keras.Model(logits.input, {layer.name: layer.output for layer in logits.layers[1:]})
    check_activations({layer: np.asarray(values) for layer, values in probe(pixels).items()})

    whole = keras.Model(logits.input, keras.layers.Softmax()(logits.output))
    for stem, model in (("model", whole), ("logits", logits)):
        (folder / f"{stem}.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    return pixels


def generate(folder: Path) -> None:
    """Writes the whole folder or nothing, so that an interrupted run leaves no broken cache."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir()
        write = _write_keras if folder.name in KERAS_NAMES else _write_onnx
        np.savez(draft / "input.npz", input_0=write(folder.name, draft, np.random.default_rng(SEED)))
        draft.rename(folder)


if __name__ == "__main__":
    generate(Path(sys.argv[1]))
