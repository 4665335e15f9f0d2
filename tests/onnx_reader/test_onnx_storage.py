"""Weights that are in other files, or sparse."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tercel
from support.onnx_models import Weight, check_against_onnxruntime, make_model, random, single_node, tensor_info

X = random(2, 3)
W = random(3, 4)


def test_external_data_as_onnx_writes_it(tmp_path, monkeypatch):
    model, _ = single_node("Gemm", X, Weight(W), Weight(W[0]))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    monkeypatch.chdir(tmp_path)
    for path in (tmp_path / "m.onnx", "m.onnx"):
        np.testing.assert_allclose(tercel.Session(tercel.load(path)).run([X])["y0"], X @ W + W[0], 1e-5)
    with pytest.raises(tercel.Error, match="not loaded from a file"):
        tercel.load((tmp_path / "m.onnx").read_bytes())


@pytest.fixture
def load_external(tmp_path):
    folder = tmp_path / "model"
    (folder / "sub").mkdir(parents=True)
    for path in (tmp_path / "outside", folder / "sub" / "w"):
        path.write_bytes(b"?" + W.tobytes())
    (folder / "link_in").symlink_to("sub/w")
    (folder / "link_out").symlink_to("../outside")
    (folder / "up").symlink_to("..")

    def load(location="sub/w", **entries):
        model, _ = single_node("MatMul", X, Weight(W))
        tensor = model.graph.initializer[0]
        tensor.ClearField("raw_data")
        tensor.data_location = tensor.EXTERNAL
        for key, value in {"location": location.format(tmp_path), "offset": "1", **entries}.items():
            tensor.external_data.add(key=key, value=value)
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        return tercel.load(folder / "m.onnx")

    return load


@pytest.mark.parametrize("location", ["sub/w", "./link_in"])
def test_unaligned_external_data(load_external, location):
    np.testing.assert_allclose(tercel.Session(load_external(location)).run([X])["y0"], X @ W, 1e-5)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside"}, "must be relative"),
        ({"location": "{}/outside"}, "must be relative"),
        ({"location": "link_out"}, "a link leads out"),
        ({"location": "up/outside"}, "a link leads out"),
        ({"location": "sub"}, "not a regular file"),
        ({"location": "missing"}, "can't open"),
        ({"location": ""}, "not the name of a file"),
        ({"offset": "2"}, "don't lie within"),
        ({"offset": str(2**63 - 1)}, "don't lie within"),
        ({"offset": "-1"}, "expected a number of bytes"),
        ({"length": "1e3"}, "expected a number of bytes"),
        ({"length": "44"}, "take 48 bytes"),
    ],
)
def test_bad_external_data(load_external, entries, message):
    with pytest.raises(tercel.Error, match=f"the tensor 'x1': its file .*{message}") as raised:
        load_external(**entries)
    assert raised.value.kind == "invalid_model"


def with_sparse(indices, as_constant=False):
    parts = numpy_helper.from_array(np.float32([5, 7]), "w"), numpy_helper.from_array(np.int64(indices))
    sparse = helper.make_sparse_tensor(*parts, [2, 3])
    constant = [helper.make_node("Constant", [], ["w"], sparse_value=sparse)] if as_constant else []
    model = make_model([*constant, helper.make_node("Add", ["x", "w"], ["y"])], [tensor_info("x", X.shape)], ["y"])
    if not as_constant:
        model.graph.sparse_initializer.append(sparse)
    return model


@pytest.mark.parametrize("as_constant", [False, True])
@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_tensors(indices, as_constant):
    check_against_onnxruntime(with_sparse(indices, as_constant), {"x": X})


@pytest.mark.parametrize("indices", [[1, 6], [-1, 2], [[0, 3], [1, 0]], [1], [[0], [1]]])
def test_bad_sparse_indices(indices):
    with pytest.raises(tercel.Error, match=r"the tensor 'w': the ind"):
        tercel.load(with_sparse(indices).SerializeToString())
