import numpy as np
import pytest
from onnx import parser

import tercel
from support.onnx_models import random

X = random(2, 3)


def load(graph, **operators):
    model = parser.parse_model('<ir_version: 10, opset_import: ["": 18, "my": 1]>' + graph)
    return tercel.load(model.SerializeToString(), custom_operators={f"my.{k}": v for k, v in operators.items()})


def test_attributes_and_result_types():
    seen = {}

    def both(inputs, attributes):
        seen.update(attributes, absent=inputs[1])
        return [inputs[0][:1], inputs[0].argmax(0)]

    model = load(
        """g (float[2, 3] x) => (y, z) <int64[3] index> {
            row, index = my.Both <i = 1, f = 0.5, s = "a", ss = ["b"], t = float[1] {2}> (x, "")
            y = Neg(row)
            z = Neg(index) }""",
        Both=both,
    )
    assert [(output.dtype, output.shape) for output in model.outputs] == [(np.float32, (None, None)), (np.int64, (3,))]
    y, z = tercel.Session(model).run([X]).values()
    np.testing.assert_array_equal(y, -X[:1])
    np.testing.assert_array_equal(z, -X.argmax(0))
    assert seen == {"i": 1, "f": 0.5, "s": "a", "ss": ["b"], "t": np.float32([2]), "absent": None}


def test_a_result_needs_a_type():
    with pytest.raises(tercel.Error, match=r"my\.Make with a result whose type is not declared"):
        load("g () => (y) { y = my.Make() }", Make=lambda inputs, attributes: [X])
