"""The dimensions that an input declares are only defaults."""

import pytest

import tercel
from support.compare import WAYS_TO_RUN, assert_close
from support.mnn_models import Net, convert, run_in_mnn
from support.onnx_models import Network, random


def convolution(dims):
    net = Net()
    common = {"kernelX": 3, "kernelY": 3, "inputCount": 3, "outputCount": 4}
    x = net.input(random(1), "NC4HW4", dims)
    return net.build(net.op("Convolution", [x], "Convolution2D", common=common, weight=random(108), bias=random(4)))


def check_sizes(file, shapes):
    model = tercel.load(file)
    inputs = [random(*shape) for shape in shapes]
    expected = [run_in_mnn(file, {"t0": x}, ["t1"])[0] for x in inputs]
    for options in WAYS_TO_RUN.values():
        session = tercel.Session(model, **options)
        for x, y in 2 * list(zip(inputs, expected, strict=True)):
            assert_close(session.run([x])["t1"], y)
    return model


def test_takes_other_sizes_in_any_order():
    shapes = [(1, 3, 5, 6), (1, 3, 5, 9), (1, 3, 5, 4), (2, 3, 7, 6), (1, 3, 3, 3)]
    model = check_sizes(convolution([1, 3, 5, 6]), shapes)
    assert (model.inputs[0].shape, model.outputs[0].shape) == ((1, 3, 5, 6), (1, 4, 3, 4))


def test_an_input_without_dimensions_has_the_rank_that_the_model_needs():
    assert len(check_sizes(convolution([]), [(1, 3, 5, 6), (2, 3, 4, 4)]).inputs[0].shape) == 4


def test_a_first_dimension_of_1_is_open_if_the_model_needs_another():
    net = Net()
    file = net.build(net.op("Reshape", [net.input(random(1), dims=[1, 3])], "Reshape", dims=[2, 6]))
    assert check_sizes(file, [(4, 3)]).inputs[0].shape == (None, 3)


def test_an_input_without_dimensions_takes_any_rank():
    net = Net()
    file = net.build(net.op("UnaryOp", [net.input(random(1), dims=[])], "UnaryOp", opType="ABS"))
    assert check_sizes(file, [(2,), (2, 3, 4), (5,)]).inputs[0].shape == ()


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (random(3, 5, 6), r"expected float32\[1,3,5,6\], got float32\[3,5,6\]"),
        (random(1, 3, 5, 7, dtype="int32"), r"expected float32\[1,3,5,6\], got int32"),
        (random(1, 2, 5, 6), "Convolution #1"),
    ],
)
def test_refuses_inputs_that_no_sizes_suit(x, message):
    with pytest.raises(tercel.Error, match=message):
        tercel.Session(tercel.load(convolution([1, 3, 5, 6]))).run([x])


def test_a_static_model_keeps_its_sizes():
    network = Network()
    model = network.model(network.add("Transpose", network.input(random(2, 3))))
    session = tercel.Session(tercel.load(convert(model.SerializeToString(), "ONNX", "--saveStaticModel")))
    with pytest.raises(tercel.Error, match=r"expected float32\[2,3\], got float32\[3,2\]"):
        session.run([random(3, 2)])
