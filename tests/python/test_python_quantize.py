import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter

import tercel
from support import float_networks, tflite_models, tiny_models
from support.float_networks import conv, samples, start
from support.home_runtimes import run_at_home
from support.onnx_models import Network, random
from support.tflite_flow import assign, handle, initializer, read

NETWORKS = [float_networks.classifier, float_networks.segmenter, float_networks.gated]
# A few layers, each of which rounds to a 255th of its range.
USUAL_ERROR = 0.05


@pytest.fixture
def save(tmp_path):
    def save_model(model):
        path = tmp_path / "float.onnx"
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return path

    return save_model


def run_tercel(path, data):
    session = tercel.Session(tercel.load(path))
    return [list(session.run([sample[None]]).values()) for sample in data]


def run_own_runtime(path, data):
    if path.suffix != ".onnx":
        return [run_at_home(path, [sample[None]]) for sample in data]
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    # Otherwise it makes the activations uint8, and its kernels for those saturate on x86 CPUs without VNNI.
    options.add_session_config_entry("session.qdqisint8allowed", "1")
    session = onnxruntime.InferenceSession(path, options)
    return [session.run(None, {session.get_inputs()[0].name: sample[None]}) for sample in data]


def worst_error(got, want):
    pairs = (pair for runs in zip(got, want, strict=True) for pair in zip(*runs, strict=True))
    return max(np.abs(a.astype(np.float64) - b).max() / np.abs(b).max() for a, b in pairs)


@pytest.mark.parametrize("suffix", [".onnx", ".tflite", ".mnn"])
@pytest.mark.parametrize("network", NETWORKS)
def test_the_result_runs_in_its_own_runtime_with_the_reported_error(save, network, suffix):
    source, data = save(network()), samples(16)
    report = tercel.quantize(source, target := source.with_name("out" + suffix), data)
    want = run_tercel(source, data)
    assert report.error == pytest.approx(worst_error(run_tercel(target, data), want), rel=1e-4)
    assert 0 < report.error < USUAL_ERROR
    assert worst_error(run_own_runtime(target, data), want) < USUAL_ERROR
    assert all(layer.is_integer for layer in report.layers)

    before, after = tercel.load(source), tercel.load(target)
    assert repr((after.inputs, after.outputs)) == repr((before.inputs, before.outputs))


@pytest.mark.parametrize("network", NETWORKS)
def test_tflite_stays_integer_from_the_first_product_to_the_last(save, network):
    source = save(network())
    tercel.quantize(source, target := source.with_name("out.tflite"), samples(4))
    model = tercel.load(target)
    assert (model.operator_counts["QUANTIZE"], model.operator_counts["DEQUANTIZE"]) == (1, len(model.outputs))


def test_weights_are_symmetric_with_a_scale_for_each_filter(save):
    source = save(float_networks.classifier())
    tercel.quantize(source, target := source.with_name("out.tflite"), samples(4))
    interpreter = Interpreter(str(target))
    filters = [
        (interpreter.get_tensor(tensor["index"]), scales)
        for tensor in interpreter.get_tensor_details()
        if tensor["dtype"] == np.int8 and len((scales := tensor["quantization_parameters"])["scales"]) > 1
    ]
    assert len(filters) == 5
    for weights, scales in filters:
        rows = np.moveaxis(weights.astype(int), scales["quantized_dimension"], 0).reshape(len(scales["scales"]), -1)
        assert np.all(np.abs(rows).max(axis=1) == 127)
        assert not scales["zero_points"].any()


def test_layer_errors_are_those_of_the_named_tensors(save):
    net, first = start()
    last = conv(net, first)
    source, data = save(net.model(first, last)), samples(8)
    report = tercel.quantize(source, target := source.with_name("out.onnx"), data)
    assert [(layer.name, layer.operation) for layer in report.layers] == [(first, "conv"), (last, "conv")]
    got, want = np.array(run_own_runtime(target, data)), np.array(run_tercel(source, data))
    for index, layer in enumerate(report.layers):
        error = np.linalg.norm(got[:, index] - want[:, index]) / np.linalg.norm(want[:, index])
        assert layer.accumulated_error == pytest.approx(error, rel=0.01)
    assert report.layers[0].own_error == pytest.approx(report.layers[0].accumulated_error, rel=0.01)
    assert 0 < report.layers[1].own_error < report.layers[1].accumulated_error


def test_bias_correction_removes_the_mean_error(save):
    # Beside the first weight, the others all round to 0.
    weights = np.full((64, 4), 0.003, np.float32)
    weights[0] = 1
    net = Network()
    source = save(net.model(net.add("MatMul", net.input(np.zeros((1, 64), np.float32)), weights)))
    data, unseen = np.random.default_rng(0).uniform(0, 1, (2, 200, 64)).astype(np.float32)

    def mean_error(**options):
        tercel.quantize(source, target := source.with_name("out.onnx"), data, **options)
        return np.mean(np.subtract(run_tercel(target, unseen), run_tercel(source, unseen)))

    assert mean_error(bias_correction=False) == pytest.approx(-63 * 0.003 * 0.5, rel=0.05)
    assert abs(mean_error()) < 0.002


@pytest.mark.parametrize("ranges", ["percentile", "mse"])
def test_narrower_ranges_suit_data_with_long_tails(save, ranges):
    source = save(float_networks.gated())
    data = np.random.default_rng(0).laplace(size=(2000, *float_networks.SHAPE[1:])).astype(np.float32)

    def input_scale(method):
        tercel.quantize(source, target := source.with_name("out.tflite"), data, ranges=method)
        interpreter = Interpreter(str(target))
        (quantize,) = (op for op in interpreter._get_ops_details() if op["op_name"] == "QUANTIZE")
        return interpreter.get_tensor_details()[quantize["outputs"][0]]["quantization"][0]

    assert input_scale("minmax") == pytest.approx(np.ptp(data) / 255)
    assert 0.5 < input_scale(ranges) / (np.ptp(data) / 255) < 0.9


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_max_error_leaves_just_the_harmful_layers_in_float(save, suffix):
    model, harmful = float_networks.fragile()
    source, data = save(model), samples(20)
    target = source.with_name("out" + suffix)
    plain = tercel.quantize(source, target, data)
    assert plain.error > 2 * USUAL_ERROR
    assert max(plain.layers, key=lambda layer: layer.own_error).name in harmful

    report = tercel.quantize(source, target, data, max_error=USUAL_ERROR)
    assert {layer.name for layer in report.layers if not layer.is_integer} == harmful
    assert report.error == pytest.approx(worst_error(run_tercel(target, data), run_tercel(source, data)), rel=1e-4)
    assert report.error <= USUAL_ERROR
    assert worst_error(run_own_runtime(target, data), run_tercel(source, data)) <= USUAL_ERROR


def test_a_bound_that_nothing_meets_writes_nothing(save):
    source = save(float_networks.classifier())
    with pytest.raises(tercel.Error, match="with even one convolution or dense layer in int8"):
        tercel.quantize(source, source.with_name("out.onnx"), samples(4), max_error=1e-7)
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
@pytest.mark.parametrize(("storage", "share", "error"), [("float16", 0.6, 2e-3), ("int8", 0.35, 0.02)])
def test_weights_only(save, suffix, storage, share, error):
    net, x = start()
    source, data = save(net.model(conv(net, conv(net, x, outputs=64), inputs=64, outputs=64))), samples(4)
    target = source.with_name("out" + suffix)
    assert 0 < tercel.quantize(source, target, weights_only=storage).error < error
    assert target.stat().st_size < share * source.stat().st_size
    assert worst_error(run_own_runtime(target, data), run_tercel(source, data)) < error
    measured = tercel.quantize(source, target, data, weights_only=storage).error
    assert measured == pytest.approx(worst_error(run_tercel(target, data), run_tercel(source, data)), rel=1e-3)


def test_several_inputs_and_an_open_batch(save):
    source = save(
        tiny_models.from_text("""g (float[N,2] a, float[N,2] b) => (float[N,2] y) <float[2,2] w = {1, -2, 3, 4}> {
            p = MatMul(a, w)  q = MatMul(b, w)  d = Sub(p, q)  y = MatMul(d, w) }""")
    )
    data = {"b": random(50, 2), "a": 3 * random(50, 2, seed=1)}
    tercel.quantize(source, target := source.with_name("out.onnx"), data)
    got, want = (tercel.Session(tercel.load(path)).run(data)["y"] for path in (target, source))
    assert worst_error([[got]], [[want]]) < USUAL_ERROR


def test_state_and_signatures_are_kept(tmp_path):
    model = tflite_models.Model()
    model.op("CALL_ONCE", out=[], init_subgraph_index=initializer(model, total=[[0.0] * 4]))
    total = handle(model, "total")
    summed = model.op("ADD", read(model, total, (1, 4)), model.input(tflite_models.floats(1, 4), name="x"))
    assign(model, total, summed)
    y = tflite_models.result(np.float32, shape=(1, 8), name="y")
    model.outputs = [model.op("FULLY_CONNECTED", summed, tflite_models.weights(8, 4), None, out=y)]
    model.signatures = {"add": model}
    (source := tmp_path / "float.tflite").write_bytes(bytes(model))

    # The total outgrows any one sample, which only shows if they are taken as a stream.
    data = np.random.default_rng(0).uniform(1, 2, (5, 4)).astype(np.float32)
    (layer,) = tercel.quantize(source, target := tmp_path / "out.tflite", data).layers
    assert layer.accumulated_error == pytest.approx(layer.own_error)
    session = tercel.Session(quantized := tercel.load(target))
    got = [[session.run({"x": sample[None]}, "add")["y"]] for sample in data]
    assert 0 < worst_error(got, run_tercel(source, data)) < USUAL_ERROR
    assert (quantized.operator_counts["FULLY_CONNECTED"], quantized.operator_counts["QUANTIZE"]) == (1, 1)


def test_a_layer_with_infinite_values_stays_float(save):
    net, x = start()
    masked = net.add("Add", conv(net, x), np.where(np.arange(12) > 8, -np.inf, 0).astype(np.float32))
    source = save(net.model(conv(net, net.add("Sigmoid", masked))))
    report = tercel.quantize(source, source.with_name("out.onnx"), samples(4))
    assert [layer.operation for layer in report.layers] == ["conv"] * 3
    assert report.error < USUAL_ERROR


def test_dead_filters_and_tensors_get_usable_scales(save):
    net, x = start()
    dead = conv(net, x, gains=np.zeros(16))
    source = save(net.model(conv(net, net.add("Add", conv(net, dead), conv(net, x, gains=np.arange(16) % 2)))))
    data = samples(4)
    tercel.quantize(source, target := source.with_name("out.tflite"), data)
    assert worst_error(run_own_runtime(target, data), run_tercel(source, data)) < USUAL_ERROR


def test_progress_is_told_and_can_stop_the_work(save):
    source, calls = save(float_networks.classifier()), []
    tercel.quantize(source, source.with_name("a.onnx"), samples(3), progress=lambda *call: calls.append(call))
    assert calls[:3] == [("finding ranges", done, 3) for done in (1, 2, 3)]
    with pytest.raises(ZeroDivisionError):
        tercel.quantize(source, source.with_name("b.onnx"), samples(3), progress=lambda *_: 1 / 0)
    assert not source.with_name("b.onnx").exists()


def test_the_same_data_give_the_same_file(save):
    source, data = save(float_networks.segmenter()), samples(3)
    np.savez(archive := source.with_name("data.npz"), x=data[:, None].astype(np.float64), y=np.arange(3))
    tercel.quantize(source, first := source.with_name("a.tflite"), data)
    tercel.quantize(source, second := source.with_name("b.tflite"), archive)
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("suffix", [".onnx", ".tflite"])
def test_a_quantized_model_is_refused(save, suffix):
    source = save(float_networks.classifier())
    tercel.quantize(source, once := source.with_name("once" + suffix), samples(2))
    for options in ({"calibration": samples(2)}, {"weights_only": "int8"}):
        with pytest.raises(tercel.Error, match="already quantized") as raised:
            tercel.quantize(once, source.with_name("twice.onnx"), **options)
        assert raised.value.kind == "unsupported"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "expected calibration or weights_only"),
        ({"calibration": {}}, "got none"),
        ({"calibration": samples(0)}, r"expected float32\[N,3,12,12\].*which is empty"),
        ({"calibration": np.array(["a"])}, "expected an array of numbers"),
        ({"calibration": samples(2) * [[[[1]]], [[[np.nan]]]]}, "sample 1: expected finite numbers"),
        ({"calibration": samples(2), "ranges": "entropy"}, "got 'entropy'"),
        ({"calibration": samples(2), "max_error": -1}, "above 0"),
        ({"weights_only": "int4"}, "got 'int4'"),
        ({"weights_only": "int8", "max_error": 1}, "takes no"),
    ],
)
def test_wrong_arguments(save, options, message):
    source = save(float_networks.classifier())
    with pytest.raises(tercel.Error, match=message) as raised:
        tercel.quantize(source, source.with_name("out.onnx"), **options)
    assert raised.value.kind == "invalid_input"
    assert list(source.parent.iterdir()) == [source]
