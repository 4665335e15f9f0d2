"""Models whose answers are plain to see, for the tests of the command line and the Python module."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, parser

DIGITS = Path(__file__).parents[2] / "examples/digits/digits.onnx"
SEVEN = DIGITS.with_name("seven.npy")

NUMPY_TYPES = [
    *("float16", "float32", "float64", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
]


def from_text(graph):
    """The bytes of a model, from a graph in ONNX's textual syntax."""
    return parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}').SerializeToString()


def difference(first="a", second="b", shape=(2, 3)):
    """The first input minus the second, so that a mix-up shows."""
    a, b, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in (first, second, "y"))
    return _serialize(helper.make_node("Sub", [first, second], ["y"]), [a, b], y)


def identity(dtype, shape):
    """Gives its input `x` back as `y`."""
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x, y = (helper.make_tensor_value_info(name, element, shape) for name in "xy")
    return _serialize(helper.make_node("Identity", ["x"], ["y"]), [x], y)


def _serialize(node, inputs, output):
    graph = helper.make_graph([node], "tiny", inputs, [output])
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


# Operands for `difference`.
A = np.array([[10, 20, 30], [40, 50, 60]], np.float32)
B = np.array([[1, 2, 3], [4, 5, 6]], np.float32)

# Its outputs are neither in alphabetical order nor in the order in which they are computed.
THREE_OUTPUTS = from_text("""
    g (float[2, 3] x) => (int64[2, 3] whole, bool[2, 3] large, float[2, 3] negated) <float limit = {25}> {
        negated = Neg(x)
        large = Greater(x, limit)
        whole = Cast<to = 7>(x)
    }""")

UNSUPPORTED = from_text("""
    g (float[2, 2] x) => (float y, float[2, 2] z) {
        y = StringNormalizer(x)
        z = TfIdfVectorizer(x)
    }""")


def assert_three_outputs_of_a(outputs):
    expected = {"whole": A.astype(np.int64), "large": A > 25, "negated": -A}
    assert list(outputs) == list(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(outputs[name], values, strict=True)


# Adds 1 to x, n times.
COUNTING_LOOP = from_text("""
    g (float[1] x, int64 n) => (float[1] y) {
        y = Loop(n, , x) <body = b (int64 i, bool go, float[1] old) => (bool on, float[1] new) {
            one = Constant<value_float=1.0>()
            new = Add(old, one)
            on = Identity(go)
        }>
    }""")
