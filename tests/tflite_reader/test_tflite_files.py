"""The forms that a sound file may take, whatever its operators."""

import io
import zipfile

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.tflite_models import Model, Oracle, check_file, const, fed, floats, pack, result, single, table, weights


@pytest.fixture
def network():
    model = Model()
    x = model.op("CONV_2D", fed(floats(1, 7, 6, 3), name="image"), weights(8, 3, 3, 3), weights(8), activation="RELU6")
    x = model.op("ADD", x, model.op("DEPTHWISE_CONV_2D", x, weights(1, 3, 3, 8), weights(8), depth_multiplier=1))
    x = model.op("MEAN", model.op("ADD", x, weights(8)), [1, 2])
    model.op("FULLY_CONNECTED", x, weights(5, 8), weights(5), out=result(np.float32, name="logits"))
    return model


def test_description(network):
    model = tercel.load(bytes(network))
    assert model.format == "tflite"
    assert [(x.name, x.dtype, x.shape) for x in model.inputs] == [("image", np.float32, (1, 7, 6, 3))]
    assert [(x.name, x.dtype, x.shape) for x in model.outputs] == [("logits", np.float32, (1, 5))]
    assert model.operator_counts == {"ADD": 2, "CONV_2D": 1, "DEPTHWISE_CONV_2D": 1, "FULLY_CONNECTED": 1, "MEAN": 1}


def test_old_file_with_only_the_deprecated_codes(network):
    tables = network.tables()
    for code in tables.operatorCodes:
        code.builtinCode = 0
    check_file(pack(tables), network.samples)


def test_zip_of_labels_appended(network):
    file = io.BytesIO(bytes(network))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    check_file(file.getvalue(), network.samples)


@pytest.mark.parametrize("misalignment", [0, 1])
def test_buffers_after_the_flatbuffer(network, misalignment):
    start = 8192
    tables, tail = network.tables(), bytes(misalignment)
    for buffer in tables.buffers[1:]:
        buffer.offset, buffer.size = start + len(tail), buffer.data.size
        tail += buffer.data.tobytes()
        buffer.data = None
    expected = Oracle(bytes(network)).run(network.samples)
    check_model(pack(tables).ljust(start, b"\0") + tail, network.samples, expected)


def test_what_converters_leave_behind(network):
    network.metadata["min_runtime_version"] = b"1.14.0"
    network.signatures["serving_default"] = network
    tables = network.tables()
    for tensor in tables.subgraphs[0].tensors:
        tensor.quantization = table("QuantizationParameters", min=[0.0], max=[6.0])
        if tensor.buffer == 0:
            tensor.buffer = len(tables.buffers)
            tables.buffers.append(table("Buffer"))
    tables.subgraphs[0].tensors.append(table("Tensor", name="unused", shape=[3]))
    check_file(pack(tables), network.samples)


def test_other_subgraphs_are_left_alone(network):
    network.subgraph().op("UNIQUE", floats(3), out=[np.float32, np.int32], idx_out_type="INT32")
    network.check()


def test_stale_shape_of_a_result():
    single("TANH", floats(2, 3), out=result(np.float32, shape=(7, 1, 1))).check()


@pytest.mark.parametrize("tag", [0, 11], ids=["no options", "another operator's"])
def test_defaults_stand_in_for_options(tag):
    model = single("MUL", floats(9), 2.0)
    tables = model.tables()
    op = tables.subgraphs[0].operators[0]
    op.builtinOptionsType, op.builtinOptions = tag, table("AddOptions", fused_activation_function=1) if tag else None
    check_file(pack(tables), model.samples)


@pytest.mark.parametrize(
    "model",
    [
        single("ADD", floats(5), 1.0, pot_scale_int16=False),
        single("SUB", floats(5), 1.0, pot_scale_int16=False),
        single("BATCH_MATMUL", floats(2, 3), weights(3, 4), asymmetric_quantize_inputs=True),
        single("CONV_2D", floats(1, 2, 2, 3), weights(4, 1, 1, 3), weights(4), quantized_bias_type="INT32"),
        single("FULLY_CONNECTED", floats(2, 3), weights(4, 3), None, asymmetric_quantize_inputs=True),
    ],
)
def test_options_for_quantized_tensors_change_no_float(model):
    model.check()


def test_outputs_that_are_also_something_else():
    model = Model()
    x = model.input(floats(2, 3))
    inner = model.op("TANH", x)
    unchanged = model.op("TRANSPOSE", inner, [0, 1])
    model.outputs = [model.op("NEG", inner), inner, x, const(floats(4)), unchanged, inner]
    model.check()


def test_missing_and_repeated_names():
    model = Model()
    total = model.op("ADD_N", *(fed(floats(2), name=name) for name in ["x", "", "x"]), out=result(np.float32, name=""))
    model.outputs = [total]
    loaded = tercel.load(bytes(model))
    assert [x.name for x in loaded.inputs + loaded.outputs] == ["x", "input_1", "input_2", "output_0"]


def test_from_a_path(network, tmp_path):
    path = tmp_path / "any.name"
    path.write_bytes(bytes(network))
    check_model(path, network.samples, Oracle(bytes(network)).run(network.samples))
