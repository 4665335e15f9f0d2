import numpy as np
import pytest
from support.mnn_models import Net

import tercel

IMAGE = np.arange(2 * 5 * 3 * 4, dtype=np.float32).reshape(2, 5, 3, 4)
LAYOUTS = ["NCHW", "NHWC", "NC4HW4"]


def convert_tensor(net, x, target):
    return net.op("ConvertTensor", [x], "TensorConvertInfo", source="NCHW", dest=target)


@pytest.mark.parametrize("source", LAYOUTS)
@pytest.mark.parametrize("target", LAYOUTS)
@pytest.mark.parametrize("shape", [(10, 12), (2, 5, 12), (2, 5, 3, 4), (2, 5, 3, 2, 2)])
def test_converts_between_layouts(source, target, shape):
    net = Net()
    net.check(convert_tensor(net, net.input(IMAGE.reshape(shape), source), target))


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
    with pytest.raises(tercel.Error, match="Extra 'Mystery'.*Svd"):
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
