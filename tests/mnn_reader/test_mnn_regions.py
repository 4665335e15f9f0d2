"""Static models, which consist of rasters and loops of commands."""

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.mnn_models import Net, convert
from support.onnx_models import Network, random, run_onnxruntime

X = random(2, 3, 4)


def raster(net, shape, *regions):
    """A region is a tensor, the offset and strides in it, those in the result, and the sizes."""
    numbers = [n for _, source, target, sizes in regions for n in (*source, *target, *sizes)]
    attributes = [{"key": "shape", "list": {"i": shape}}, {"key": "region", "list": {"i": numbers}}]
    return net.op("Raster", [region[0] for region in regions], "Extra", attr=attributes)


@pytest.mark.parametrize(
    ("shape", "regions"),
    [
        pytest.param([4, 3, 2], [((0, 1, 4, 12), (0, 6, 2, 1), (4, 3, 2))], id="transposed read"),
        pytest.param([4, 6], [((0, 1, 4, 1), (0, 1, 1, 6), (1, 6, 4))], id="transposed write"),
        pytest.param([2, 2, 2], [((5, 12, 4, 2), (0, 4, 2, 1), (2, 2, 2))], id="slice"),
        pytest.param([5, 4], [((8, 0, 0, 1), (0, 0, 4, 1), (1, 5, 4))], id="broadcast"),
        pytest.param([6, 4], [((3, 1, 4, -1), (0, 1, 4, 1), (1, 6, 4))], id="reverse"),
        pytest.param([3, 5], [((0, 1, 2, 1), (0, 1, 5, 1), (1, 3, 5))], id="overlapping windows"),
        pytest.param([8, 6], [((0, 1, 4, 1), (7, 1, 6, 1), (1, 6, 4))], id="pad"),
        pytest.param(
            [6, 5], [((0, 1, 4, 1), (1, 1, 5, 1), (1, 6, 4)), ((0, 1, 1, 1), (0, 1, 5, 1), (1, 6, 1))], id="concat"
        ),
        pytest.param(
            [24], [((0, 1, 1, 1), (0, 1, 1, 1), (1, 1, 24)), ((0, 1, 1, 1), (4, 1, 1, 2), (1, 1, 5))], id="overwrite"
        ),
    ],
)
@pytest.mark.parametrize("layout", ["NCHW", "NC4HW4"])
def test_raster(shape, regions, layout):
    net = Net()
    x = net.input(X, layout)
    net.check(raster(net, shape, *((x, *region) for region in regions)))


@pytest.mark.parametrize(
    ("source", "target"),
    [((1, 1, 1, 1), (0, 1, 1, 1)), ((0, 1, 1, 1), (0, 1, 1, -1)), ((0, 1, 1, 2**31 - 1), (0,) * 4)],
)
def test_refuses_a_region_outside_its_tensor(source, target):
    net = Net()
    with pytest.raises(tercel.Error, match="Raster #1 'op1': a region reaches from"):
        tercel.load(net.build(raster(net, [24], (net.input(X), source, target, (1, 1, 24)))))


def command(kind, tensors, steps, *, size=(1, 1, 4), offsets=(0, 0, 0), iterators=(-1, -1, -1), fuse=-1):
    op = {"type": "UnaryOp"}
    if kind:
        table = "UnaryOp" if len(tensors) == 2 else "BinaryOp"
        op = {"type": table, "main_type": table, "main": {"opType": kind}}
    views = [{"offset": offset, "stride": [4, 4, 1]} for offset in offsets[: len(tensors)]]
    fields = {"op": op, "indexes": tensors, "steps": steps, "size": size, "view": views, "fuse": fuse}
    return fields | {"iterIndexes": iterators[: len(tensors)]}


# The loop's tensors are X, the positions and the result.
@pytest.mark.parametrize(
    ("positions", "commands"),
    [
        pytest.param([5, 9, -1], [command(None, [2, 0], [4, 4], iterators=[-1, 1])], id="gather"),
        pytest.param([5, 9, 0], [command(None, [2, 0], [4, 4], iterators=[1, -1])], id="scatter"),
        *(
            pytest.param([1, 4, 1], [command(None, [2, 0], [4, 4], iterators=[1, -1], fuse=fuse)], id=f"fuse {fuse}")
            for fuse in (0, 1, 2)
        ),
        pytest.param(
            [3, 1, 2],
            [command("ABS", [2, 0], [4, 4], iterators=[-1, 1]), command(None, [2, 0], [0, 4], offsets=[4, 0], fuse=0)],
            id="two commands",
        ),
    ],
)
def test_loop_of_commands(positions, commands):
    net = Net()
    fields = {"tensorNumber": 3, "inputIndexes": [0, 1], "outputIndexes": [2], "parallel": False}
    fields |= {"extraTensorInfos": [{"blob": {"dims": [6, 4], "dataFormat": "NCHW"}}], "loopNumber": len(positions)}
    fields |= {"initCommand": [command(None, [2, 0], [0, 0], size=[1, 6, 4])], "commands": commands}
    net.check(net.op("While", [net.input(X), net.input(np.int32(positions))], "LoopParam", **fields))


def convolutions(n):
    x = n.add("Conv", n.input(random(1, 3, 8, 8)), random(6, 3, 3, 3), random(6), pads=[1] * 4)
    x = n.add("Concat", n.add("Relu", x), n.add("Mul", x, random(1, 6, 1, 1)), axis=1)
    x = n.add("MaxPool", n.add("Pad", x, np.int64([0, 0, 1, 0, 0, 0, 1, 2])), kernel_shape=[2, 2], strides=[2, 2])
    return n.add("Softmax", n.add("Flatten", n.add("GlobalAveragePool", x)))


def attention(n):
    x = n.add("Gather", random(9, 8), n.input(np.int32([[1, 8, 3], [0, 3, 4]])))
    scores = n.add("Softmax", n.add("MatMul", x, n.add("Transpose", x, perm=[0, 2, 1])))
    x = n.add("MatMul", n.add("MatMul", scores, x), random(8, 5))
    return n.add("ReduceSum", n.add("CumSum", x, np.int64(1)), np.int64([2]))


def upsampling(n):
    x = n.add("ConvTranspose", n.input(random(1, 4, 3, 3)), random(4, 8, 2, 2), strides=[2, 2])
    x = n.add("Resize", n.add("DepthToSpace", x, blocksize=2), None, np.float32([1, 1, 2, 2]), mode="linear")
    return n.add("Sub", x, n.add("Tile", n.input(random(1, 2, 1, 3)), np.int64([1, 1, 1, 8])))


def recurrence(n):
    weights = [random(2, 20, 3), random(2, 20, 5), random(2, 40)]
    y = n.add("LSTM", n.input(random(4, 2, 3)), *weights, hidden_size=5, direction="bidirectional")
    n.nodes[-1].output.extend(["h", "c"])
    return n.add("Add", n.add("Transpose", y, perm=[0, 2, 1, 3]), "c")


# MNN's Module API crashes on some of these, so ONNX Runtime is the oracle.
@pytest.mark.parametrize("build", [convolutions, attention, upsampling, recurrence])
def test_static_models_of_the_converter(build):
    network = Network()
    model = network.model(build(network))
    static = convert(model.SerializeToString(), "ONNX", "--saveStaticModel", "--useOriginRNNImpl")
    assert "Raster" in tercel.load(static).operator_counts
    check_model(static, network.feeds, run_onnxruntime(model, network.feeds))
