"""`tercel diff`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import mnn_models, tiny_models
from support.onnx_models import run_onnxruntime
from support.tflite_flow import accumulator
from support.twin_models import DEPTH, IMAGE, as_onnx, as_tflite, filters


def nudge_one(w):
    w = w.copy()
    w[1, 2, 1, 1] += 0.05
    return w


DISTURBANCES = {
    "one weight": nudge_one,
    "scaled": lambda w: w * 1.5,
    "replaced": lambda w: np.random.default_rng(0).uniform(-0.3, 0.3, w.shape),
    "NaN": lambda w: np.where(w == w.max(), np.nan, w),
}
# With the name of what a convolution gives, where its activation is fused or apart.
WRITERS = {
    "onnx": (as_onnx, "conv{0} relu{0}"),
    "renamed onnx": (lambda weights: as_onnx(weights, "other_"), "other_conv{0} other_relu{0}"),
    "tflite": (as_tflite, "layer{0}"),
    "mnn": (lambda weights: mnn_models.convert(as_onnx(weights, "m_"), "ONNX"), "m_conv{0} m_relu{0}"),
}


@pytest.fixture
def diff(cli):
    def report(a, b, *arguments):
        Path("a").write_bytes(a)
        Path("b").write_bytes(b)
        np.save("image.npy", IMAGE)
        done = cli.call("diff", "a", "b", *arguments, "--json")
        found = json.loads(done.stdout)
        assert done.returncode == (0 if found["same"] else 1)
        return found | {"messages": done.stderr}

    return report


@pytest.mark.parametrize("other", WRITERS)
def test_twins_agree_in_every_layer(diff, other):
    write, _ = WRITERS[other]
    for a, b in ((as_onnx, write), (write, as_onnx)):
        found = diff(a(filters()), b(filters()))
        assert (found["same"], found["first_divergence"], found["messages"]) == (True, None, "")
        assert len(found["layers"]) >= DEPTH + 2


@pytest.mark.parametrize("how", DISTURBANCES)
@pytest.mark.parametrize("other", WRITERS)
def test_it_names_the_layer_whose_weights_are_disturbed(diff, other, how):
    write, names = WRITERS[other]
    for layer in range(DEPTH):
        whole, disturbed = as_onnx(filters()), write(filters(layer, DISTURBANCES[how]))
        for a, b, mine, theirs in ((whole, disturbed, "name_a", "name_b"), (disturbed, whole, "name_b", "name_a")):
            first = diff(a, b)["first_divergence"]
            assert first[mine] in (f"conv{layer}", f"relu{layer}")
            assert first[theirs] in names.format(layer).split()


def test_tensors_without_names(diff):
    first = diff(as_tflite(filters(), name=""), as_tflite(filters(2), name=""))["first_divergence"]
    assert (first["operator_a"], first["operator_b"]) == ("CONV_2D #2", "CONV_2D #2")


@pytest.mark.parametrize("name", ["layer{}", ""])
def test_integer_layers_are_compared_as_the_reals_that_they_stand_for(diff, name):
    options = "image.npy", "--tolerance", "0.1"
    found = diff(as_onnx(filters()), as_tflite(filters(), name, quantized=True), *options)
    assert (found["same"], found["first_divergence"], len(found["layers"])) == (True, None, DEPTH + 2)
    found = diff(as_onnx(filters()), as_tflite(filters(1), name, quantized=True), *options)
    assert found["first_divergence"]["operator_b"].startswith("CONV_2D #1")


@pytest.mark.parametrize("target", ["b.onnx", "b.mnn"])
def test_the_scales_of_other_formats(cli, target):
    Path("a.tflite").write_bytes(as_tflite(filters(), quantized=True))
    assert cli.call("convert", "a.tflite", target).returncode == 0
    found = cli.json("diff", "a.tflite", target, "--tolerance", "0.05")
    assert (found["first_divergence"], len(found["layers"])) == (None, DEPTH + 2)


def test_other_steps_to_the_same_result_are_no_divergence(diff):
    def model(steps):
        return tiny_models.from_text(f"g (float[4, 8] x) => (float[4, 8] y) <float two = {{2}}> {{ {steps} }}")

    a = model("s = Add(x, two) p = Mul(s, two) y = Sin(p)")
    b = model("d = Add(x, x) e = Add(d, two) f = Add(e, two) y = Cos(f)")
    assert diff(a, b)["first_divergence"]["name_a"] == "y"


def test_weights_that_differ_are_named_although_the_output_hides_it(diff):
    def model(name, last):
        constants = f"<float[2, 2] w = {{1, 2, 3, {last}}}>"
        steps = f"{name} = MatMul(x, w) y = Sign({name})"
        return tiny_models.from_text(f"g (float[4, 2] x) => (float[4, 2] y) {constants} {{ {steps} }}")

    found = diff(model("p", 4), model("q", 5))
    assert (found["same"], found["first_divergence"]["name_a"]) == (True, "p")


def test_the_error_is_a_share_of_the_largest_magnitude(diff):
    a, b = as_onnx(filters()), as_onnx(filters(1))
    (want,), (got,) = (run_onnxruntime(onnx.load_from_string(model), {"image": IMAGE}) for model in (a, b))
    error = np.abs(got - want).max() / np.abs(want).max()
    found = diff(a, b, "image.npy")
    assert found["outputs"] == [{"name_a": "y", "name_b": "y", "error": pytest.approx(error, rel=1e-4)}]
    assert found["messages"] == "tercel: the outputs differ by more than 0.0001\n"
    assert diff(a, b, "image.npy", "--tolerance", str(error * 1.01))["same"]
    assert not diff(a, b, "image.npy", "--tolerance", str(error * 0.99))["same"]


def test_the_report(cli):
    Path("a.onnx").write_bytes(as_onnx(filters()))
    Path("b.tflite").write_bytes(as_tflite(filters(1)))
    outputs, first, worst = cli.call("diff", "a.onnx", "b.tflite").stdout.split("\n\n")
    assert "A: y" in outputs and "B: layer_pool" in outputs
    assert first.startswith("First layer that diverges") and "B: CONV_2D #1 'layer1'" in first
    assert worst.startswith("Worst layers (5 of 6 diverge)")
    errors = [float(line.split()[0]) for line in worst.splitlines()[1::2]]
    assert errors == sorted(errors, reverse=True)
    assert cli.result("diff", "sub.onnx", "sub.onnx") == "Outputs\n  0  y\n\nNo layer diverges (1 compared)\n"


def test_ports_are_paired_by_name_where_the_names_agree(diff):
    def model(inputs, outputs):
        return tiny_models.from_text(f"g ({inputs}) => ({outputs}) {{ d = Sub(a, b) q = Div(a, b) }}")

    both = model("float[3] a, float[3] b", "float[3] d, float[3] q")
    assert diff(both, model("float[3] b, float[3] a", "float[3] q, float[3] d"))["same"]
    found = diff(both, model("float[3] a, float[3] b", "float[3] q"))
    assert (found["same"], found["outputs"]) == (False, [{"name_a": "q", "name_b": "q", "error": 0}])
    assert "a has the outputs {'d', 'q'}, but b has {'q'}" in found["messages"]


def test_outputs_of_other_shapes(diff):
    transposing = tiny_models.from_text("g (float[2, 3] x) => (float[3, 2] y) { y = Transpose(x) }")
    found = diff(tiny_models.identity(np.float32, (2, 3)), transposing)
    assert (found["same"], found["outputs"][0]["error"]) == (False, None)
    assert "the output 'y' has the shape [2,3] in a, but [3,2] in b" in found["messages"]


def test_open_dimensions(cli, diff):
    any_size = as_onnx(filters(), shape=("n", 3, "h", "w"))
    assert diff(any_size, as_tflite(filters()))["same"]
    assert diff(any_size, any_size, "--shape", "image=2,3,8,10")["same"]
    assert "the input 'image' has open dimensions" in cli.refusal("diff", "a", "b")


def test_mnn_at_other_sizes_than_its_defaults(diff):
    mnn = mnn_models.convert(as_onnx(filters(2)), "ONNX")
    found = diff(as_onnx(filters(), shape=(1, 3, "h", "w")), mnn, "--shape", "image=1,3,8,10")
    assert found["first_divergence"]["name_a"] in ("conv2", "relu2")


def test_state_and_signatures(cli, diff):
    model = bytes(accumulator())
    assert [layer["operator_a"][:3] for layer in diff(model, model)["layers"]] == ["ADD"]
    assert [layer["operator_a"][:3] for layer in diff(model, model, "--signature", "scaled")["layers"]] == ["MUL"]
    assert "there is no signature 'other'" in cli.refusal("diff", "a", "b", "--signature", "other")


def test_refusals(cli):
    Path("one.onnx").write_bytes(tiny_models.identity(np.float32, (2, 3)))
    Path("wide.onnx").write_bytes(tiny_models.difference(shape=(2, 4)))
    assert (
        cli.refusal("diff", "sub.onnx", "one.onnx") == "sub.onnx takes the inputs {'a', 'b'}, but one.onnx takes {'x'}"
    )
    assert cli.refusal("diff", "sub.onnx", "wide.onnx").startswith("wide.onnx: input 'a': expected float32[2,4]")
    assert cli.refusal("diff", "sub.onnx", "missing.onnx").startswith("missing.onnx: ")
    assert "MODEL_B is required" in cli.refusal("diff", "sub.onnx", status=2)
    for tolerance in ("-1", "nan"):
        assert "--tolerance" in cli.refusal("diff", "sub.onnx", "sub.onnx", "--tolerance", tolerance, status=2)
