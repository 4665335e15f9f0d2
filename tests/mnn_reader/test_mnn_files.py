import numpy as np
import pytest

import tercel
from support.mnn_models import Net

IMAGE = np.arange(2 * 5 * 3 * 4, dtype=np.float32).reshape(2, 5, 3, 4)
LAYOUTS = ["NCHW", "NHWC", "NC4HW4"]


def convert_tensor(net, x, target):
    return net.op("ConvertTensor", [x], "TensorConvertInfo", source="NCHW", dest=target)


@pytest.mark.parametrize("source", LAYOUTS)
@pytest.mark.parametrize("target", LAYOUTS)
@pytest.mark.parametrize("shape", [(10, 12), (2, 5, 3, 4)])
def test_converts_between_layouts(source, target, shape):
    net = Net()
    net.check(convert_tensor(net, net.input(IMAGE.reshape(shape), source), target))


@pytest.mark.parametrize("packed", ["NCHW", "NC4HW4"])
@pytest.mark.parametrize("shape", [(2, 5, 12), (2, 5, 3, 2, 2)])
def test_moves_the_channels_at_any_rank(packed, shape):
    # MNN takes every tensor for one of 4 axes here, and mostly gives the new shape to the unmoved elements. Converted
    # models need them moved: see test_mnn_converted_moves.py.
    x = IMAGE.reshape(shape)
    net = Net()
    last = convert_tensor(net, net.input(x, packed), "NHWC")
    first = convert_tensor(net, net.input(x, "NHWC"), packed)
    net.check(last, first, expected=[np.moveaxis(x, 1, -1), np.moveaxis(x, -1, 1)])


def test_an_old_file_gives_all_unread_tensors_by_index():
    net = Net()
    x = net.input(IMAGE)
    net.constant(np.int32([3, 4]))
    convert_tensor(net, convert_tensor(net, x, "NC4HW4"), "NHWC")
    model = tercel.load(net.build())
    assert model.format == "mnn"
    outputs = tercel.Session(model).run([IMAGE])
    assert list(outputs) == ["t1", "t3"]
    assert outputs["t1"].tolist() == [3, 4]


def test_lists_every_operator_that_it_lacks():
    net = Net()
    y = net.op("Extra", [net.op("Svd", [net.input(IMAGE)])], "Extra", type="Mystery")
    with pytest.raises(tercel.Error, match=r"Extra 'Mystery'.*Svd"):
        tercel.load(net.build(y))


def test_refuses_a_truncated_file():
    net = Net()
    model = net.build(net.constant(IMAGE))
    with pytest.raises(tercel.Error, match="the MNN file is truncated or corrupt"):
        tercel.load(model[: len(model) // 2])


def test_names_the_operator_that_reads_an_undefined_tensor():
    net = Net()
    with pytest.raises(tercel.Error, match="ConvertTensor #0 'op0': tensor 7 '' is read before"):
        tercel.load(net.build(convert_tensor(net, 7, "NHWC")))
