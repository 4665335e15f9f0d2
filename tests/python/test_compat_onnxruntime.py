"""Tercel's stand-in for ONNX Runtime, against the real one."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import tercel.compat.onnxruntime as ort
from support.tiny_models import DIGITS, THREE_OUTPUTS, A, B, difference, from_text


def test_descriptions_and_metadata():
    model = onnx.load_from_string(from_text("g (double[N, 3] x, bool[?] y) => (double[N, 3] z) { z = Neg(x) }"))
    model.producer_name, model.domain, model.model_version = "a test", "org.example", 7
    model.doc_string, model.graph.doc_string = "of the model", "of the graph"
    onnx.helper.set_model_props(model, {"character": "a\nß\n中", "empty": ""})

    def facts(module):
        session = module.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        ports = [(port.name, port.type, port.shape) for port in session.get_inputs() + session.get_outputs()]
        about = [getattr(session.get_modelmeta(), field.name) for field in dataclasses.fields(ort.ModelMetadata)]
        return ports, about, session.get_providers(), session.get_overridable_initializers()

    assert facts(ort) == facts(onnxruntime)


@pytest.mark.parametrize("names", [None, [], ["negated", "whole"]])
def test_outputs_come_in_the_order_asked_for(names):
    ours, theirs = (m.InferenceSession(THREE_OUTPUTS).run(names, {"x": A.tolist()}) for m in (ort, onnxruntime))
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_concurrent_runs():
    images = np.random.default_rng(0).random((200, 1, 1, 28, 28), np.float32)
    ours, theirs = (module.InferenceSession(str(DIGITS)) for module in (ort, onnxruntime))
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda image: ours.run(None, {"image": image})[0], images))
    np.testing.assert_allclose(got, [theirs.run(None, {"image": image})[0] for image in images], atol=1e-5)


def test_every_option_of_the_real_one_is_known():
    for kind in ("SessionOptions", "RunOptions"):
        real = getattr(onnxruntime, kind)
        settings = {name for name, value in vars(real).items() if isinstance(value, property)}
        assert settings - {"training_mode"} <= set(dir(getattr(ort, kind)))


def test_options_that_only_tune_are_accepted():
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.execution_mode, options.intra_op_num_threads = ort.ExecutionMode.ORT_PARALLEL, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(difference(), options, [("CUDAExecutionProvider", {}), "CPUExecutionProvider"])
    np.testing.assert_array_equal(session.run(None, {"b": B, "a": A}, ort.RunOptions()), [A - B])


def test_options_that_would_change_results_raise():
    options = ort.SessionOptions()
    with pytest.raises(NotImplementedError, match="denormal"):
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(NotImplementedError, match="add_initializer"):
        options.add_initializer("weights", A)
    with pytest.raises(AttributeError):
        options.no_such_option = 1
    options.optimized_model_filepath = "optimized.onnx"
    with pytest.raises(NotImplementedError, match="optimized_model_filepath"):
        ort.InferenceSession(difference(), options)


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {"a": A, "b": B.T}, r"'b': expected float32\[2,3\], got float32\[3,2\]"),
        (None, {"a": A.astype(float), "b": B}, r"'a': expected float32\[2,3\], got float64\[2,3\]"),
        (None, {"a": A}, "expected 'a', 'b'; got 'a'"),
        (["z"], {"a": A, "b": B}, "there is no output 'z'"),
    ],
)
def test_mistakes(names, feed, message):
    with pytest.raises(ValueError, match=message):
        ort.InferenceSession(difference()).run(names, feed)
