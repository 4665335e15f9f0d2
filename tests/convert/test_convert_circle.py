"""TFLite and Circle become each other table by table."""

import struct

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from circle_schema.v0_10.circle.Model import ModelT as CircleModel

import tercel
from support.circle_models import circle
from support.compare import assert_close
from support.home_runtimes import run_at_home
from support.onnx_models import Network, random, run_onnxruntime
from support.tflite_models import Model, Oracle, fed, floats, options_kind, pack, result, single, table, weights


def plain(value):
    """The schema's objects as dicts and lists."""
    if isinstance(value, list | np.ndarray):
        return [plain(item) for item in value]
    return {name: plain(field) for name, field in vars(value).items()} if hasattr(value, "__dict__") else value


def with_every_options_table():
    """An operator of each kind, with every field off its default. No runtime would take it."""
    tables = Model().tables()
    tables.subgraphs[0].debugMetadataIndex = 5
    for name, code in vars(schema.BuiltinOperator).items():
        if name.isupper() and options_kind(name) in vars(schema.BuiltinOptions):
            options = table(options_kind(name))
            for field, default in vars(options).items():
                text = field in ("container", "sharedName")
                setattr(
                    options,
                    field,
                    "a"
                    if text
                    else [2, 3]
                    if default is None
                    else not default
                    if isinstance(default, bool)
                    else default + 1,
                )
            tables.subgraphs[0].operators.append(
                table(
                    "Operator",
                    opcode_index=len(tables.operatorCodes),
                    builtin_options=options,
                    builtin_options_type=getattr(schema.BuiltinOptions, options_kind(name)),
                )
            )
            tables.operatorCodes.append(
                table("OperatorCode", builtin_code=code, deprecated_builtin_code=min(code, 127), version=3)
            )
    return pack(tables)


def test_every_operator_keeps_its_type_and_every_field(convert, tmp_path):
    source = with_every_options_table()
    before = schema.ModelT.InitFromPackedBuf(source, 0)
    assert len(before.subgraphs[0].operators) > 100
    path, conversion = convert(source, ".circle")
    assert conversion.difference is None

    between = CircleModel.InitFromPackedBuf(path.read_bytes(), 0)
    assert path.read_bytes()[4:8] == b"CIR0"
    assert between.subgraphs[0].debugMetadataIndex == 5
    assert plain(between.operatorCodes) == plain(before.operatorCodes)
    for new, old in zip(between.subgraphs[0].operators, before.subgraphs[0].operators, strict=True):
        assert type(new.builtinOptions).__name__ == type(old.builtinOptions).__name__
        # Circle has other names for a few fields.
        assert list(plain(new.builtinOptions).values()) == list(plain(old.builtinOptions).values())

    tercel.convert(path, tmp_path / "back.tflite")
    assert plain(schema.ModelT.InitFromPackedBuf((tmp_path / "back.tflite").read_bytes(), 0)) == plain(before)


def test_weights_after_the_flatbuffer_are_still_found(convert, tmp_path):
    model = Model()
    model.op("ADD", floats(4), weights(4))
    tables = model.tables()
    stored, place = bytes(tables.buffers[1].data), 4096
    tables.buffers[1] = table("Buffer", offset=place, size=len(stored))
    tercel.convert(convert(pack(tables).ljust(place, b"\0") + stored, ".circle")[0], tmp_path / "back.tflite")
    assert_close(run_at_home(tmp_path / "back.tflite", model.samples)[0], Oracle(bytes(model)).run(model.samples)[0])


def test_circles_own_operators_stay_in_circle_and_are_spelled_out_for_tflite(convert):
    model = Model()
    x, gamma = floats(2, 6), weights(6)
    model.op("RMS_NORM", x, gamma, custom_options=[0.01])
    assert dict(tercel.load(convert(circle(model), ".circle")[0]).operator_counts) == {"RMS_NORM": 1}
    expected = x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(0.01)) * gamma.data
    assert_close(run_at_home(convert(circle(model), ".tflite")[0], [x])[0], expected)


def test_onert_runs_a_converted_network(convert):
    pytest.importorskip("onert", reason="it is only published for x86-64")
    net = Network()
    x = net.add(
        "Relu", net.add("Conv", net.input(random(1, 3, 8, 8)), random(4, 3, 3, 3), strides=[2, 2], pads=[1] * 4)
    )
    model = net.model(net.add("Softmax", net.add("MatMul", net.add("Flatten", x), random(64, 5) / 20)))
    (actual,) = run_at_home(convert(model, ".circle")[0], list(net.feeds.values()))
    assert_close(actual, run_onnxruntime(model, net.feeds)[0])


def test_options_without_a_type_are_not_followed(convert):
    x, y = (fed(np.uint8([4, 9]), scale=0.5, zero_point=1) for _ in range(2))
    model = single("DIV", x, y, out=result(np.uint8, scale=0.01, zero_point=0), activation="RELU")
    tables = model.tables()
    tables.subgraphs[0].operators[0].builtinOptionsType = schema.BuiltinOptions.NONE
    file = bytearray(pack(tables))
    options = schema.Model.GetRootAs(file).Subgraphs(0).Operators(0).BuiltinOptions()
    struct.pack_into("<i", file, options.Pos, 2**30)  # Where its vtable is.
    path, _ = convert(file, ".tflite")
    assert tercel.Session(tercel.load(path)).run(model.samples)["t2"].tolist() == [100, 100]


def test_resizing_an_empty_image(convert):
    model = single("RESIZE_NEAREST_NEIGHBOR", floats(1, 0, 4, 1), np.int32([2, 2]), align_corners=True)
    path, _ = convert(model, ".tflite")
    assert [port.shape for port in tercel.load(path).inputs] == [(1, 0, 4, 1), (2,)]
