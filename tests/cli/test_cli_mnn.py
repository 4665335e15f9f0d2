"""What the commands do with MNN's default sizes and spelled-out layers."""

import numpy as np
import pytest
from onnx import helper
from PIL import Image

from support.mnn_models import Net, convert
from support.onnx_models import make_model, random, tensor_info


@pytest.fixture
def model(save_model):
    net = Net()
    common = {"inputCount": 3, "outputCount": 4}
    x = net.input(random(1, 3, 5, 6), "NC4HW4")
    y = net.op("Convolution", [x], "Convolution2D", common=common, weight=random(12), bias=random(4))
    return save_model(net.build(y))


@pytest.mark.parametrize(("options", "shape"), [((), (1, 4, 5, 6)), (("--size", "20x10"), (1, 4, 10, 20))])
def test_an_image_has_the_default_size_or_the_given_one(cli, model, options, shape):
    Image.new("RGB", (9, 8)).save("in.png")
    assert cli.call("run", model, "in.png", *options, "--output", "out.npz").returncode == 0
    with np.load("out.npz") as archive:
        assert archive["t1"].shape == shape


def test_shape_overrides_the_default(cli, model):
    assert cli.json("inspect", model, "--shape", "t0=2,3,7,7")["cost"]["multiply_adds"] == 2 * 7 * 7 * 12
    assert "expected float32[1,3,5,6]" in cli.refusal("inspect", model, "--shape", "t0=3,7,7")


@pytest.mark.parametrize(
    ("kind", "gates", "attributes"),
    [
        ("LSTM", 4, {"direction": "bidirectional"}),
        ("GRU", 3, {"direction": "bidirectional", "linear_before_reset": 1}),
        ("GRU", 3, {}),
    ],
)
def test_the_loops_of_recurrent_layers_are_read_whole(cli, save_model, kind, gates, attributes):
    count = 2 if attributes else 1
    weights = {"w": random(count, gates * 5, 3), "r": random(count, gates * 5, 5), "b": random(count, gates * 10)}
    outputs = ["y", "h", "c"][: gates - 1]
    node = helper.make_node(kind, ["x", *weights], outputs, hidden_size=5, **attributes)
    source = make_model([node], [tensor_info("x", [4, 2, 3])], outputs, weights, opset=14)
    graph = cli.result("inspect", save_model(convert(source.SerializeToString(), "ONNX")), "--ir")
    assert graph.count(f"= {kind.lower()}") == count
    assert "= loop" not in graph
