"""What the reader makes of a whole file: names, dimensions, order and the encodings of weights."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

import tercel
from support.compare import WAYS_TO_RUN, assert_close, check_model
from support.onnx_models import check_against_onnxruntime, make_model, random, run_onnxruntime, tensor_info


def load(model):
    return tercel.load(model.SerializeToString())


def open_network():
    """A small feature pyramid, with the shape arithmetic that exporters write for open dimensions."""
    nodes = [
        make_node("Conv", ["image", "filters"], ["conv"], pads=[1, 1, 1, 1]),
        make_node("BatchNormalization", ["conv", "scale", "bias", "bias", "variance"], ["normal"]),
        make_node("Relu", ["normal"], ["fine"]),
        make_node("MaxPool", ["fine"], ["coarse"], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        make_node("Shape", ["fine"], ["shape"]),
        make_node("Resize", ["coarse", "", "", "shape"], ["enlarged"], mode="linear"),
        make_node("Add", ["fine", "enlarged"], ["features"]),
        make_node("Transpose", ["features"], ["pixels"], perm=[0, 2, 3, 1]),
        make_node("Gather", ["shape", "zero"], ["batch"]),
        make_node("Unsqueeze", ["batch", "axes"], ["batch_list"]),
        make_node("Concat", ["batch_list", "rest"], ["new_shape"], axis=0),
        make_node("Reshape", ["pixels", "new_shape"], ["rows"]),
        make_node("Softmax", ["rows"], ["scores"]),
    ]
    weights = {
        "filters": random(4, 3, 3, 3),
        "scale": random(4),
        "bias": random(4, seed=1),
        "variance": 20 + random(4),
        "zero": np.array(0),
        "axes": np.array([0]),
        "rest": np.array([-1, 2]),
    }
    return make_model(nodes, [tensor_info("image", ["n", 3, "h", "w"])], ["scores", "features"], weights)


@pytest.mark.parametrize("way", WAYS_TO_RUN)
def test_one_session_serves_many_sizes(way):
    model = open_network()
    session = tercel.Session(load(model), **WAYS_TO_RUN[way])
    for shape in [(1, 3, 8, 8), (3, 3, 5, 11), (2, 3, 2, 2), (1, 3, 8, 8)]:
        feeds = {"image": random(*shape)}
        for actual, expected in zip(session.run(feeds).values(), run_onnxruntime(model, feeds), strict=True):
            assert_close(actual, expected)


def test_symbols_reach_the_outputs():
    model = load(open_network())
    assert model.format == "onnx"
    assert [(output.name, output.shape) for output in model.outputs] == [
        ("scores", ("n", None, 2)),
        ("features", ("n", 4, "h", "w")),
    ]


def test_kinds_of_dimension():
    model = make_model([], [tensor_info("x", [2, 0, "n", None, -1, "?"])], ["x"])
    assert load(model).inputs[0].shape == (2, 0, "n", None, None, None)


def test_operators_are_counted_by_their_own_names():
    nodes = [make_node("Relu", ["x"], ["a"]), make_node("Relu", ["a"], ["b"]), make_node("Flatten", ["b"], ["y"])]
    assert load(make_model(nodes, [tensor_info("x", [2, 3])], ["y"])).operator_counts == {"Relu": 2, "Flatten": 1}


def test_nodes_may_come_in_any_order():
    model = open_network()
    feeds = {"image": random(1, 3, 4, 6)}
    expected = run_onnxruntime(model, feeds)
    for seed in range(5):
        shuffled = open_network()
        for node, source in zip(
            shuffled.graph.node, np.random.default_rng(seed).permutation(len(model.graph.node)), strict=True
        ):
            node.CopyFrom(model.graph.node[source])
        check_model(shuffled.SerializeToString(), feeds, expected)


def test_a_long_chain_in_reverse_order_needs_no_deep_stack():
    length = 100_000
    nodes = [make_node("Identity", [f"v{i}"], [f"v{i + 1}"]) for i in reversed(range(length))]
    model = make_model(nodes, [tensor_info("v0", [2])], [f"v{length}"])
    assert_close(tercel.Session(load(model)).run([random(2)])[f"v{length}"], random(2))


def test_an_initializer_that_is_listed_as_an_input_is_a_constant():
    inputs = [tensor_info("w", [3]), tensor_info("x", [3])]
    model = make_model([make_node("Sub", ["x", "w"], ["y"])], inputs, ["y"], {"w": random(3, seed=1)})
    assert [info.name for info in load(model).inputs] == ["x"]
    check_against_onnxruntime(model, {"x": random(3)})


def test_outputs_may_be_inputs_and_weights():
    model = make_model(
        [make_node("Identity", ["x"], ["y"])], [tensor_info("x", [3])], ["w", "x", "y"], {"w": random(2)}
    )
    check_against_onnxruntime(model, {"x": random(3)})


def test_the_default_domain_may_be_named_and_tools_may_leave_notes():
    node = make_node("Relu", ["x"], ["y"], domain="ai.onnx", __note="kept")
    model = make_model([node], [tensor_info("x", [3])], ["y"])
    check_model(model.SerializeToString(), [random(3)], [np.maximum(random(3), 0)])


@pytest.mark.parametrize("raw", [False, True], ids=["typed", "raw"])
@pytest.mark.parametrize(
    "type_name",
    [
        "FLOAT",
        "DOUBLE",
        "FLOAT16",
        "BFLOAT16",
        "BOOL",
        *(f"{u}INT{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)),
    ],
)
def test_weights_of_every_type(type_name, raw):
    data_type = TensorProto.DataType.Value(type_name)
    dtype = helper.tensor_dtype_to_np_dtype(data_type)
    values = [np.iinfo(dtype).min, np.iinfo(dtype).max, 1] if dtype.kind in "iu" else [-1.5, 0, 300.25]
    array = np.array(values, dtype)
    model = make_model([make_node("Cast", ["w"], ["y"], to=TensorProto.DOUBLE)], [], ["y"])
    model.graph.initializer.append(helper.make_tensor("w", data_type, [3], array.tobytes() if raw else array, raw))
    check_model(model.SerializeToString(), [], [array.astype(np.float64)], tolerance=0)


def field(number, payload):
    """A length-delimited protocol buffer field of under 128 bytes."""
    return bytes([number << 3 | 2, len(payload)]) + payload


@pytest.mark.parametrize(
    ("dtype", "elements"),
    [
        (np.float32, b"".join(b"\x25" + np.float32(value).tobytes() for value in (1, 2, 3))),
        (np.float32, field(4, np.float32([1, 2]).tobytes()) + b"\x25" + np.float32(3).tobytes()),
        (np.float64, b"".join(b"\x51" + np.float64(value).tobytes() for value in (1, 2, 3))),
        (np.int32, b"\x28\x01" + field(5, b"\x02\x03")),
        (np.int64, b"\x38\x01\x38\x02\x38\x03"),
    ],
    ids=["floats", "floats in pieces", "doubles", "int32 in pieces", "int64"],
)
def test_lists_need_not_be_packed(dtype, elements):
    """The onnx package packs elements and never dimensions, so the other encodings are written out here."""
    data_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    tensor = field(1, b"\x01\x03") + bytes([0x10, data_type]) + field(8, b"w") + elements
    graph = field(5, tensor) + field(12, field(1, b"w"))
    model = b"\x08\x08" + field(7, graph) + field(8, b"\x10\x0d")
    check_model(model, [], [np.array([[1, 2, 3]], dtype)], tolerance=0)
