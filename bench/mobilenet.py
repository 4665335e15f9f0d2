"""MobileNetV2 with timm's ImageNet weights, as a channels-first ONNX model whose output is the logits."""

import importlib
from typing import Any

import numpy as np

REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
STAGE_STRIDES = (1, 2, 2, 2, 1, 2, 1)
STAGE_BLOCKS = (1, 2, 3, 4, 3, 3, 1)


def mobilenet_v2() -> Any:
    from onnx import TensorProto, helper, numpy_helper

    path = importlib.import_module("huggingface_hub").hf_hub_download(REPOSITORY, "model.safetensors")
    weights = importlib.import_module("safetensors.numpy").load_file(path)
    weights |= {"zero": np.array(0, np.float32), "six": np.array(6, np.float32)}
    nodes = []

    def add(op: str, name: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def layer(x: str, conv: str, norm: str, stride: int = 1, *, clip: bool = True) -> str:
        filters, depth, side, _ = weights[f"{conv}.weight"].shape
        window = {"strides": [stride] * 2, "pads": [side // 2] * 4, "group": filters if depth == 1 else 1}
        x = add("Conv", conv, x, f"{conv}.weight", **window)
        statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        x = add("BatchNormalization", norm, x, *statistics)
        return add("Clip", f"{norm}.act", x, "zero", "six") if clip else x

    x = layer("image", "conv_stem", "bn1", 2)
    x = layer(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1")
    x = layer(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2", clip=False)
    for stage in range(1, len(STAGE_BLOCKS)):
        for block in range(STAGE_BLOCKS[stage]):
            name = f"blocks.{stage}.{block}"
            y = layer(x, f"{name}.conv_pw", f"{name}.bn1")
            y = layer(y, f"{name}.conv_dw", f"{name}.bn2", 1 if block else STAGE_STRIDES[stage])
            y = layer(y, f"{name}.conv_pwl", f"{name}.bn3", clip=False)
            x = add("Add", name, x, y) if block else y
    x = add("Flatten", "features", add("GlobalAveragePool", "pool", layer(x, "conv_head", "bn2")))
    add("Gemm", "logits", x, "classifier.weight", "classifier.bias", transB=1)

    used = {operand for node in nodes for operand in node.input}
    graph = helper.make_graph(
        nodes,
        "mobilenet-v2",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1000])],
        [numpy_helper.from_array(array, name) for name, array in weights.items() if name in used],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
