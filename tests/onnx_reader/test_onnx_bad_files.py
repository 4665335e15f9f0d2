"""Files that are damaged, malformed or beyond Tercel get one clear error."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

import tercel
from support.onnx_models import Weight, floats, ints, make_model, random, single_node, tensor_info

IMAGE = random(1, 2, 4, 4)
FILTERS = Weight(random(3, 2, 3, 3))


def failure(model):
    with pytest.raises(tercel.Error) as caught:
        tercel.load(model if isinstance(model, bytes) else model.SerializeToString())
    return caught.value


def assert_fails(model, kind, message):
    error = failure(model)
    assert message in str(error)
    assert error.kind == kind


def small_network():
    nodes = [
        make_node("Conv", ["x", "w", "b"], ["conv"], name="stem", pads=[1, 1, 1, 1], strides=[1, 1]),
        make_node("LeakyRelu", ["conv"], ["active"], alpha=0.1),
        make_node("AveragePool", ["active"], ["pooled"], kernel_shape=[2, 2], auto_pad="SAME_UPPER"),
        make_node("Resize", ["pooled", "", "scales"], ["large"]),
        make_node("Split", ["large"], ["left", "right"], axis=3, num_outputs=2),
        make_node("Concat", ["right", "left"], ["swapped"], axis=1),
        make_node("Constant", [], ["shape"], value=helper.make_tensor("", TensorProto.INT64, [2], [0, -1])),
        make_node("Reshape", ["swapped", "shape"], ["y"]),
    ]
    weights = {"w": random(2, 2, 1, 1), "b": random(2), "scales": np.float32([1, 1, 2, 2])}
    return make_model(nodes, [tensor_info("x", IMAGE.shape)], ["y"], weights)


def test_every_truncation_is_an_error():
    data = small_network().SerializeToString()
    tercel.load(data)
    for length in range(len(data)):
        error = failure(data[:length])
        assert error.kind == "invalid_model"
        assert length < 2 or "truncated" in str(error), length


def test_corruption_is_an_error_or_another_model():
    data = np.frombuffer(small_network().SerializeToString(), np.uint8)
    generator = np.random.default_rng(0)
    messages = []
    trials = 4000
    for _ in range(trials):
        corrupt = data.copy()
        places = generator.integers(len(data), size=generator.integers(1, 4))
        corrupt[places] = generator.integers(generator.choice([8, 256]), size=len(places))
        try:
            model = tercel.load(corrupt.tobytes())
            if all(None not in output.shape and np.prod(output.shape, dtype=float) < 1e5 for output in model.outputs):
                tercel.Session(model).run([IMAGE])
        except tercel.Error as error:
            messages.append(str(error))
    assert trials / 2 < len(messages) < trials
    assert all(message and message.isascii() <= message.isprintable() for message in messages)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(32), "this is an image, not a model"),
        (b"version 2 of the model", "but the file starts with 'version "),
        (b"\x08\x01\x12\x03abc", "not an ONNX model: it has no graph"),
        (b"\x08\x08\x3a\x00", "it imports no opset"),
        (b"\x08\x08\x3a\x00\x3a\x00", "it has two graphs"),
        (b"\x08\x08\x38\x01", "field 7 has wire type 0, expected 2"),
        (b"\x08\x08\x3f", "not encoded as in a protocol buffer"),
        (b"\x08\x08\x28" + b"\xff" * 11, "not encoded as in a protocol buffer"),
        (b"\x08\x08\x3a\x04\x0a\x02\x0a\x09", "node #0: the file is truncated or corrupt"),
        (b"\x08\x08\x3a\x02\x0a\x00", "node #0: it names no operator"),
        (b"\x08\x08\x3a\x02\x5a\x00", "input #0: it has no name"),
        (b"\x08\x08\x3a\x09\x0a\x07\x2a\x05\x3a\x03abc", "node #0: attribute #0: a list of float32 has 3 bytes"),
    ],
)
def test_foreign_and_malformed_bytes(data, message):
    assert_fails(data, "invalid_model", message)


def relu(source, result):
    return make_node("Relu", [source], [result])


def over_x(nodes, **options):
    return make_model(nodes, [tensor_info("x", [2])], ["y"], **options)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([relu("z", "y")], "Relu #0: nothing defines 'z'"),
        ([relu("x", "a")], "the output 'y': nothing defines 'y'"),
        ([relu("x", "y"), relu("x", "y")], "Relu #1: the name 'y' is defined twice"),
        ([relu("x", "x"), relu("x", "y")], "Relu #0: the name 'x' is defined twice"),
        ([relu("y", "a"), relu("a", "y")], "Relu #1: the graph has a cycle through 'a'"),
        ([relu("y", "y")], "Relu #0: the graph has a cycle through 'y'"),
        ([relu("", "y")], "Relu #0: input 0 is missing"),
        ([make_node("Relu", ["x", "x"], ["y"])], "Relu #0: the operator has no input 1"),
        ([make_node("Relu", ["x"], ["y", "z"])], "Relu #0: the operator has no output 1"),
        ([make_node("Split", ["x"], [])], "Split #0: it has no outputs"),
        ([make_node("Relu", ["z\n"], ["y"], name="a\x1b")], r"Relu 'a\x1b': nothing defines 'z\x0a'"),
    ],
)
def test_malformed_graphs(nodes, message):
    assert_fails(over_x(nodes), "invalid_model", message)


def test_malformed_declarations():
    model = over_x([relu("x", "y")])
    model.graph.input.append(model.graph.input[0])
    assert_fails(model, "invalid_model", "the input 'x': the name 'x' is defined twice")

    model = over_x([relu("x", "y")])
    model.graph.output[0].CopyFrom(tensor_info("y", [2], np.int32))
    assert_fails(model, "invalid_model", "the output 'y': it is declared as int32, but is float32")

    model = over_x([relu("x", "y")])
    model.opset_import[0].domain = "other"
    assert_fails(model, "invalid_model", "Relu #0: the model imports no opset of the domain 'ai.onnx'")

    model = over_x([make_node("Elu", ["x"], ["y"], alpha=1.0)])
    model.graph.node[0].attribute.append(helper.make_attribute("alpha", 2.0))
    assert_fails(model, "invalid_model", "Elu #0: the attribute 'alpha' is given twice")


def with_weight(**fields):
    model = over_x([make_node("Identity", ["w"], ["y"])])
    model.graph.initializer.append(TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, "dims": [2]} | fields))
    return model


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"raw_data": bytes(7)}, "needs 8 bytes, but has 7"),
        ({"float_data": [1, 2, 3]}, "needs 8 bytes, but has 12"),
        ({"int64_data": [1, 2]}, "needs 8 bytes, but has 0"),
        ({"raw_data": bytes(8), "float_data": [1, 2]}, "both raw and typed elements"),
        ({"dims": [-2]}, "negative"),
        ({"data_type": 0}, "the element type is undefined"),
        ({"data_type": TensorProto.BOOL, "raw_data": b"\x01\x02"}, "a bool is neither 0 nor 1"),
    ],
)
def test_malformed_weights(fields, message):
    assert_fails(with_weight(**fields), "invalid_model", "Identity #0: the tensor 'w': ")
    assert_fails(with_weight(**fields), "invalid_model", message)


@pytest.mark.parametrize("dims", [[2**40, 2**40], [1] * 100])
def test_impossible_weights(dims):
    assert_fails(with_weight(dims=dims), "limit_exceeded", "the tensor 'w': ")


@pytest.mark.parametrize(
    ("op_type", "operands", "options", "message"),
    [
        ("Add", [random(2), random(3)], {}, "broadcast"),
        ("Add", [random(2), random(2, dtype=np.int32)], {}, "the operands mix float32 and int32"),
        (
            "BatchNormalization",
            [IMAGE, floats(1), *[floats(1, 1)] * 3],
            {},
            "expected input 1 to have the shape [2], got [1]",
        ),
        ("Clip", [IMAGE, ints(1)], {}, "expected a bound of type float32"),
        ("Concat", [IMAGE], {}, "the attribute 'axis' is missing"),
        ("Concat", [IMAGE], {"axis": 1.0}, "expected the attribute 'axis' to be INT, got FLOAT"),
        ("Concat", [IMAGE], {"axis": 4}, "axis 4"),
        ("Constant", [], {}, "the attribute 'value' is missing"),
        ("Conv", [random(2, 2), FILTERS], {}, "expected input 0 to have at least 3 dimensions"),
        ("Conv", [IMAGE, FILTERS], {"kernel_shape": [2, 2]}, "the kernel_shape [2,2] doesn't suit"),
        ("Conv", [IMAGE, FILTERS], {"pads": [1, 1]}, "expected 4 pads, got [1,1]"),
        ("Conv", [IMAGE, FILTERS], {"strides": [0, 1]}, "the strides [0,1] are out of range"),
        ("Conv", [IMAGE, FILTERS], {"group": 0}, "0 groups"),
        ("ConvTranspose", [IMAGE, FILTERS], {"group": 0}, "expected at least one group"),
        ("GatherND", [IMAGE, ints(0)], {"batch_dims": 2**32}, "batch_dims is 4294967296"),
        ("Gemm", [IMAGE, random(4, 4)], {}, "expected input 0 to be a matrix"),
        ("Gemm", [random(1, 2), random(2, 3), random(2, 3)], {}, "can't broadcast the shape [2,3] to [1,3]"),
        ("GlobalLpPool", [IMAGE], {"p": 0}, "expected a positive p"),
        ("LRN", [IMAGE], {"size": 0}, "expected a positive size"),
        ("Pad", [IMAGE, ints(1, 1, 1, 1), None, ints(1, -3)], {}, "the axes repeat one"),
        ("Pad", [IMAGE, ints(1, 1, 1), None, ints(1)], {}, "expected 2 pads, got 3"),
        ("Reshape", [IMAGE, ints(5, -1)], {}, "can't reshape [1,2,4,4] to [5,-1]"),
        ("Resize", [IMAGE], {}, "expected either scales or sizes"),
        ("Resize", [IMAGE, None, floats(2, 2)], {}, "expected 4 scales or sizes"),
        ("Split", [IMAGE], {"axis": 2, "outputs": 3, "opset": 13}, "don't make up a size of 4"),
        ("Split", [IMAGE], {"num_outputs": 2}, "num_outputs is 2, but there are 1 outputs"),
        ("Split", [IMAGE, ints(1, 0)], {}, "expected 1 sizes, got 2"),
        ("Unsqueeze", [IMAGE, floats(1)], {}, "expected a list of integers for 'axes'"),
    ],
)
def test_malformed_nodes(op_type, operands, options, message):
    model, _ = single_node(op_type, *operands, **options)
    assert_fails(model, "invalid_model", f"{op_type} 'node': ")
    assert_fails(model, "invalid_model", message)


def test_unsupported_operators_are_listed_together_before_other_errors():
    nodes = [
        make_node("Relu", ["x"], ["a"], colour="red"),
        make_node("Mystery", ["a"], ["b"]),
        make_node("Relu", ["b"], ["c"]),
        make_node("Mystery", ["c"], ["d"]),
        relu("undefined", "e"),
        make_node("Relu", ["d"], ["f"], domain="com.example"),
        make_node("Block", ["f"], ["y"], domain="local"),
    ]
    model = over_x(nodes)
    assert_fails(
        model,
        "unsupported",
        "unsupported operators: Mystery (2 times), Relu with the attribute 'colour', com.example.Relu, local.Block",
    )


@pytest.mark.parametrize(
    ("op_type", "operands", "options", "reason"),
    [
        ("Add", [IMAGE, IMAGE], {"opset": 6, "broadcast": 1}, "the attribute 'broadcast'"),
        ("Cast", [IMAGE], {"to": TensorProto.STRING}, "strings"),
        ("Cast", [IMAGE], {"to": TensorProto.INT4}, "elements of type int4"),
        ("Constant", [], {"value_string": "text"}, "the attribute 'value_string'"),
        ("PRelu", [IMAGE, floats(1, 2)], {"opset": 6}, "its meaning of opset 6"),
        ("Resize", [IMAGE, None, floats(1, 1, 2, 2)], {"mode": "lanczos"}, "mode 'lanczos'"),
    ],
)
def test_unsupported_uses(op_type, operands, options, reason):
    model, _ = single_node(op_type, *operands, **options)
    assert_fails(model, "unsupported", f"unsupported operators: {op_type} with {reason}")


def test_unsupported_files():
    assert_fails(with_weight(data_location=TensorProto.EXTERNAL), "unsupported", "Identity with external data")
    assert_fails(over_x([relu("x", "y")], opset=999), "unsupported", "opset 999 is not supported")

    for info, reason in [
        (tensor_info("x", None), "an unknown number of dimensions"),
        (helper.make_tensor_value_info("x", TensorProto.STRING, [1]), "strings"),
        (helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, [1]), "the type sequence"),
    ]:
        assert_fails(make_model([], [info], ["x"]), "unsupported", f"the input 'x' is not supported with {reason}")


def test_deeply_nested_graphs_are_not_descended_into():
    def field(number, payload):
        size = len(payload)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + payload

    graph = b""
    for _ in range(20_000):
        graph = field(1, field(4, b"Nest") + field(5, field(6, graph)))
    assert_fails(b"\x08\x08" + field(7, graph) + field(8, b"\x10\x0d"), "limit_exceeded", "over the limit nesting=32")
