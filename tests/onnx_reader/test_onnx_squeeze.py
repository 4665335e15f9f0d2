import pytest

import tercel
from support.onnx_models import check_against_onnxruntime, random, single_node, tensor_info


def test_without_axes_an_open_dimension_must_not_be_one():
    model, feeds = single_node("Squeeze", random(3, 1, 2))
    model.graph.input[0].CopyFrom(tensor_info("x0", [None, 1, 2]))
    check_against_onnxruntime(model, feeds)
    with pytest.raises(tercel.Error, match=r"Squeeze 'node': .*an open dimension of size 1"):
        tercel.Session(tercel.load(model.SerializeToString())).run([random(1, 1, 2)])
