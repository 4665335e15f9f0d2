"""Each script runs on LiteRT and on Tercel's stand-in, and must see the same."""

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert

import tercel.compat.tflite as tflite
from support.tflite_flow import assign, handle, initializer, read
from support.tflite_models import Model, const, fed, floats, integers, result, weights


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        # Newer releases have more keys.
        assert theirs.keys() <= ours.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5, strict=True)
    else:
        assert ours == theirs


def check(model, script):
    def outcome(module):
        resolver = module.OpResolverType.BUILTIN_REF
        return list(
            script(
                module.Interpreter(model_content=bytes(model), num_threads=2, experimental_op_resolver_type=resolver)
            )
        )

    assert_same(outcome(tflite), outcome(litert))


def raised_by(call, *arguments, **options):
    with pytest.raises((ValueError, RuntimeError)) as caught:
        call(*arguments, **options)
    return caught.type


def convolution(**fields):
    model = Model()
    model.op(
        "CONV_2D", fed(floats(1, 5, 5, 2), name="image", **fields), weights(3, 3, 3, 2), weights(3), padding="VALID"
    )
    return model


def test_a_quantized_model():
    model = Model()
    x = fed(integers(1, 4, dtype=np.int8), scale=0.5, zero_point=3, name="x")
    matrix = const(integers(2, 4, dtype=np.int8), scale=[0.1, 0.2], name="matrix")
    model.op("FULLY_CONNECTED", x, matrix, None, out=result(np.int8, scale=0.25, zero_point=-1, name="y"))

    def script(interpreter):
        interpreter.allocate_tensors()
        (first,), (last,) = interpreter.get_input_details(), interpreter.get_output_details()
        yield first, last, interpreter.get_tensor_details()[:3], interpreter.get_tensor(1)
        interpreter.set_tensor(first["index"], x.data)
        interpreter.invoke()
        yield interpreter.get_tensor(last["index"])
        interpreter.tensor(first["index"])()[0] = [9, 8, 7, 6]
        interpreter.invoke()
        yield interpreter.tensor(last["index"])().copy()

    check(model, script)


@pytest.mark.parametrize(("open_axes", "shape"), [((1, 2), (1, 7, 9, 2)), ((), (3, 5, 5, 2)), ((), (2, 4, 8, 2))])
def test_resizing(open_axes, shape):
    def script(interpreter):
        interpreter.allocate_tensors()
        if not open_axes:
            yield raised_by(interpreter.resize_tensor_input, 0, shape, strict=True)
        for size in (shape, (1, 5, 5, 2)):
            interpreter.resize_tensor_input(0, size, strict=bool(open_axes))
            yield raised_by(interpreter.invoke)
            interpreter.allocate_tensors()
            yield interpreter.get_input_details(), interpreter.get_output_details()
            interpreter.set_tensor(0, floats(*size))
            interpreter.invoke()
            yield interpreter.get_tensor(interpreter.get_output_details()[0]["index"])

    check(convolution(open_axes=open_axes), script)


def test_signatures():
    model = Model()
    model.op("SUB", fed(floats(2), name="b"), fed(floats(2, seed=1), name="a"), out=result(np.float32, name="gap"))
    other = model.subgraph()
    other.op("ABS", fed(floats(2), name="x", open_axes=(0,)), out=result(np.float32, name="size"))
    model.signatures = {"subtract": model, "measure": other}

    def script(interpreter):
        yield interpreter.get_signature_list(), raised_by(interpreter.get_signature_runner)
        yield interpreter.get_signature_runner("subtract")(a=floats(5), b=floats(5, seed=2))
        measure = interpreter.get_signature_runner("measure")
        yield measure(x=floats(3)), measure.get_input_details(), measure.get_output_details()
        yield raised_by(measure, y=floats(3))

    check(model, script)


def test_variables_last_until_they_are_reset():
    model = Model()
    model.op("CALL_ONCE", out=[], init_subgraph_index=initializer(model, total=[1.0]))
    variable = handle(model, "total")
    model.outputs = [model.op("ADD", read(model, variable, (1,)), model.input(floats(1)))]
    assign(model, variable, model.outputs[0])
    interpreter = tflite.Interpreter(model_content=bytes(model))
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], np.float32([2]))

    def step():
        interpreter.invoke()
        return interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).item()

    assert [step(), step(), interpreter.reset_all_variables(), step()] == [3, 5, None, 3]


def test_mistakes():
    def script(interpreter):
        yield raised_by(interpreter.set_tensor, 0, floats(1, 5, 5, 2))
        interpreter.allocate_tensors()
        yield raised_by(interpreter.set_tensor, 0, np.zeros((1, 5, 5, 2))), raised_by(interpreter.get_tensor, 99)
        interpreter.resize_tensor_input(0, [1, 5, 5, 3])
        yield raised_by(interpreter.allocate_tensors)

    check(convolution(), script)
    interpreter = tflite.Interpreter(model_content=bytes(convolution()))
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match=r"'image': expected float32\[1, 5, 5, 2\], got float32\[5, 5, 2\]"):
        interpreter.set_tensor(0, floats(5, 5, 2))


@pytest.mark.parametrize(
    "options",
    [{"experimental_delegates": [object()]}, {"experimental_preserve_all_tensors": True}, {"model_content": b"junk"}],
)
def test_what_is_not_honoured_raises(options):
    with pytest.raises(ValueError):
        tflite.Interpreter(**{"model_content": bytes(convolution())} | options)
