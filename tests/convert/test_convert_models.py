"""What a model has besides its layers: names, open sizes, control flow, state and metadata."""

import zipfile

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter
from onnx import parser
from PIL import Image

import tercel
from support import vision_models
from support.compare import assert_close
from support.home_runtimes import run_at_home
from support.onnx_models import random, run_onnxruntime, single_node
from support.tflite_flow import accumulator

ANY_FORMAT = pytest.mark.parametrize("suffix", [".tflite", ".circle", ".onnx", ".mnn"])


def parse(text):
    return parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {text}')


@ANY_FORMAT
def test_ports_keep_their_names_order_and_open_sizes(convert, suffix):
    model = parse(
        "g (float[n, 3] b, float[n, 3] a) => (float[n, 3] z, float[n, 3] y) { y = Sub(a, b) z = Identity(y) }"
    )
    converted = tercel.load(convert(model, suffix)[0])
    assert [port.name for port in converted.inputs + converted.outputs] == ["b", "a", "z", "y"]
    assert converted.inputs[0].shape == ("n" if suffix == ".onnx" else None, 3)
    a, b = random(7, 3), random(7, 3, seed=1)
    for output in tercel.Session(converted).run({"a": a, "b": b}).values():
        assert_close(output, a - b)


@pytest.mark.parametrize("suffix", [".tflite", ".onnx"])
@pytest.mark.parametrize("trips", [1, 4])
def test_a_branch_in_a_loop_that_stacks_its_results(convert, suffix, trips):
    model = parse("""g (int64 trips, float[2] start, float[2] step) => (float[2] last, float[?, 2] all) {
        last, all = Loop(trips, , start) <body = b (int64 i, bool go, float[2] x) => (bool on, float[2] y, float[2] z) {
            on = Identity(go)
            two = Constant <value = int64 {2}> ()
            early = Less(i, two)
            y = If(early) <then_branch = t () => (float[2] u) { u = Add(x, step) },
                           else_branch = e () => (float[2] v) { v = Mul(x, x) }>
            z = Neg(y)
        }>
    }""")
    feeds = {"trips": np.array(trips), "start": random(2), "step": random(2, seed=1)}
    path, _ = convert(model, suffix)
    inputs = list(feeds.values())
    for outputs in (run_at_home(path, inputs), tercel.Session(tercel.load(path)).run(inputs).values()):
        for actual, expected in zip(outputs, run_onnxruntime(model, feeds), strict=True):
            assert_close(actual, expected)


def test_signatures_share_their_state_in_tflite(convert):
    interpreter = Interpreter(model_path=str(convert(accumulator(), ".tflite")[0]))
    add, scaled = (interpreter.get_signature_runner(name) for name in ("add", "scaled"))
    assert add(x=np.float32([1, 1]))["y"].tolist() == [2, 3]
    assert add(x=np.float32([1, 2]))["y"].tolist() == [3, 5]
    assert scaled(factor=np.float32([2, 10]))["y"].tolist() == [6, 50]


def test_onnx_starts_afresh_or_hands_the_state_out(convert):
    path, conversion = convert(accumulator(), ".onnx")
    assert ["one graph" in conversion.notes[0], "starts afresh" in conversion.notes[1]] == [True, True]
    assert run_at_home(path, [[1, 1]])[0].tolist() == [2, 3]

    path, _ = convert(accumulator(), ".onnx", expose_state=True)
    assert [output.tolist() for output in run_at_home(path, [[1, 1], [5, 6]])] == [[6, 7], [6, 7]]


def test_onnx_metadata_is_kept(convert, tmp_path):
    model, _ = single_node("Relu", random(2))
    model.doc_string, model.model_version = "What it does", 7
    onnx.helper.set_model_props(model, {"character": "a\nb\né"})
    tercel.convert(convert(model, ".tflite")[0], tmp_path / "back.onnx")
    back = onnx.load(tmp_path / "back.onnx")
    assert (back.doc_string, {p.key: p.value for p in back.metadata_props}) == (
        "What it does",
        {"character": "a\nb\né"},
    )
    assert onnx.load(convert(model, ".onnx")[0]).model_version == 7


@ANY_FORMAT
def test_labels_and_normalisation_reach_the_classifier(convert, suffix, tmp_path):
    file = vision_models.with_metadata(vision_models.classifier(), [100], [50], "red\ngreen\nblue")
    path, _ = convert(file, suffix)
    Image.new("RGB", (8, 8), (100, 200, 150)).save(tmp_path / "green.png")
    best = tercel.Classifier(tercel.load(path))(tmp_path / "green.png")[0]
    assert (best.label, best.score) == ("green", pytest.approx(np.exp(2) / np.exp([0, 2, 1]).sum(), abs=1e-5))
    if suffix in (".tflite", ".circle"):
        assert zipfile.ZipFile(path).testzip() is None


def test_all_that_the_target_lacks_is_named_and_nothing_is_written(convert, tmp_path):
    model = parse("""g (float[2, 2] m, int32[2] i) => (float d, int32[2] j, int32[2] k) {
        d = Det(m)  j = BitwiseOr(i, i)  k = BitwiseOr(i, j)
    }""")
    (tmp_path / "target.tflite").write_bytes(b"old")
    with pytest.raises(tercel.Error, match=r"source: TFLite can't express .* BitwiseOr .* 2 times, Det ") as caught:
        convert(model, ".tflite")
    assert caught.value.kind == "unsupported"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["source", "target.tflite"]
    assert (tmp_path / "target.tflite").read_bytes() == b"old"


def test_the_source_is_never_the_target(tmp_path):
    contents = single_node("Relu", random(2))[0].SerializeToString()
    (tmp_path / "a.onnx").write_bytes(contents)
    (tmp_path / "link.onnx").symlink_to("a.onnx")
    with pytest.raises(tercel.Error, match="it is the source"):
        tercel.convert(tmp_path / "a.onnx", tmp_path / "link.onnx")
    assert (tmp_path / "a.onnx").read_bytes() == contents
