import numpy as np
import pytest

import tercel
from support.compare import assert_close
from support.mnn_models import Net

RNG = np.random.default_rng(0)
IMAGE = RNG.uniform(-2, 3, (2, 6, 3, 4)).astype(np.float32)


def numbers(count):
    """Eighths, which the JSON of a model holds exactly."""
    return RNG.integers(1, 17, count).astype(np.float32) / 8


def per_channel(values):
    return values[:, None, None]


def normalized(x, groups, epsilon):
    runs = x.reshape(len(x), groups, -1)
    return ((runs - runs.mean(2, keepdims=True)) / np.sqrt(runs.var(2, keepdims=True) + epsilon)).reshape(x.shape)


GAMMA, BETA = numbers(6), numbers(6)


@pytest.mark.parametrize("shape", [(2, 6, 3, 4), (2, 6, 12), (24, 6)])
@pytest.mark.parametrize(
    ("kind", "table", "fields"),
    [
        ("Scale", "Scale", {"channels": 6, "scaleData": GAMMA, "biasData": BETA}),
        ("Scale", "Scale", {"channels": 6, "scaleData": GAMMA}),
        ("PReLU", "PRelu", {"slopeCount": 6, "slope": GAMMA}),
        ("PReLU", "PRelu", {"slopeCount": 1, "slope": [0.25]}),
    ],
)
def test_a_number_for_each_channel(shape, kind, table, fields):
    net = Net()
    net.check(net.op(kind, [net.input(IMAGE.reshape(shape), "NC4HW4")], table, **fields))


@pytest.mark.parametrize("layout", ["NCHW", "NHWC", "NC4HW4"])
@pytest.mark.parametrize("axis", [1, -1])
def test_softmax(layout, axis):
    net = Net()
    net.check(net.op("Softmax", [net.input(IMAGE, layout)], "Axis", axis=axis), tolerance=1e-3)  # MNN's exp is rough.


def test_spatial_product():
    net = Net()
    net.check(net.op("SpatialProduct", [net.input(IMAGE, "NC4HW4"), net.input(IMAGE[:, :1].copy(), "NC4HW4")]))


def test_batch_norm():
    """MNN has no kernel: its converter makes a Scale of it, by this formula."""
    net = Net()
    mean, variance = numbers(6), numbers(6)
    fields = {"slopeData": GAMMA, "biasData": BETA, "meanData": mean, "varData": variance, "epsilon": 0.125}
    y = net.op("BatchNorm", [net.input(IMAGE, "NC4HW4")], "BatchNorm", channels=6, **fields)
    factor = GAMMA / np.sqrt(variance + 0.125)
    net.check(y, expected=[(IMAGE - per_channel(mean)) * per_channel(factor) + per_channel(BETA)])


def test_instance_norm_takes_its_moments_as_inputs():
    """MNN's default build leaves both kernels out."""
    net = Net()
    x = net.input(IMAGE, "NC4HW4")
    moments = net.op("Moments", [x], "MomentsParam", outputs=2, dim=[2, 3])
    y = net.op("InstanceNorm", [x, *moments], "BatchNorm", channels=6, slopeData=GAMMA, biasData=BETA)
    net.check(y, expected=[normalized(IMAGE, 6, 0.001) * per_channel(GAMMA) + per_channel(BETA)])


@pytest.mark.parametrize("rms", [False, True])
@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ({"axis": [-1]}, 0),
        ({"axis": [3]}, 4),
        ({"axis": [-2, -1]}, 12),
        ({"axis": [1]}, 6),
        ({"axis": [1, 2]}, 18),
        ({"axis": [-1], "group": 3}, 0),
        ({"axis": [-1], "group": 3}, 24),
        ({"axis": [-1], "gamma": numbers(4)}, 0),
    ],
)
def test_layer_norm(rms, fields, count):
    net = Net()
    weights = {"gamma": numbers(count), "beta": numbers(count)} if count else {}
    x = net.input(IMAGE, dims=[-1, 6, 3, 4])
    net.check(net.op("LayerNorm", [x], "LayerNorm", epsilon=0.125, useRMSNorm=rms, **fields, **weights))


def test_layer_norm_of_packed_tokens_adds_their_residual():
    net = Net()
    tokens = IMAGE.reshape(24, 6, 1, 1)
    inputs = [net.input(tokens, "NC4HW4"), net.input(tokens**2, "NC4HW4")]
    fields = {"axis": [-1], "epsilon": 0.125, "gamma": GAMMA, "beta": BETA}
    total = tokens + tokens**2
    expected = [total, normalized(total, 1, 0.125) * per_channel(GAMMA) + per_channel(BETA)]
    net.check(*net.op("LayerNorm", inputs, "LayerNorm", outputs=2, layout="NC4HW4", **fields), expected=expected)


GROUPED = normalized(IMAGE, 3, 0.125) * per_channel(GAMMA) + per_channel(BETA)


@pytest.mark.parametrize(
    ("kind", "fields", "expected"),
    [
        ("LayerNorm", {"axis": [-1], "group": 3, "epsilon": 0.125}, GROUPED),
        ("GroupNorm", {"group": 3, "epsilon": 0.125}, GROUPED),
        ("GroupNorm", {"group": 3, "epsilon": 0.125, "bSwish": 1}, GROUPED / (1 + np.exp(-GROUPED))),
        ("Scale", {"channels": 6}, IMAGE * per_channel(GAMMA) + per_channel(BETA)),
    ],
)
def test_weights_for_channels_in_the_table_or_the_weight_file(kind, fields, expected, tmp_path):
    """MNN has no CPU kernel for GroupNorm, and reads past such weights in LayerNorm. The formula is PyTorch's."""
    net = Net()
    x = net.input(IMAGE)
    if kind != "Scale":
        net.check(net.op(kind, [x], kind, gamma=GAMMA, beta=BETA, **fields), expected=[expected])
    path = tmp_path / "model.mnn"
    path.write_bytes(net.build(net.op(kind, [x], kind, external=[8, 24, 24], **fields)))
    (tmp_path / "model.mnn.weight").write_bytes(bytes(8) + GAMMA.tobytes() + BETA.tobytes())
    (y,) = tercel.Session(tercel.load(path)).run([IMAGE]).values()
    assert_close(y, expected)


def test_group_norm_adds_its_second_input_to_channels_that_may_be_last():
    net = Net()
    shift = numbers((2, 6))
    inputs = [net.input(IMAGE.transpose(0, 2, 3, 1).copy(), "NHWC"), net.input(shift)]
    expected = normalized(IMAGE + shift[..., None, None], 2, 0.125).transpose(0, 2, 3, 1)
    net.check(net.op("GroupNorm", inputs, "GroupNorm", group=2, epsilon=0.125), expected=[expected])


@pytest.mark.parametrize("region", [0, 1])
@pytest.mark.parametrize("size", [3, 4])
def test_local_response_norm(region, size):
    net = Net()
    fields = {"regionType": region, "localSize": size, "alpha": 0.5, "beta": 0.75, "bias": 2}
    net.check(net.op("LRN", [net.input(IMAGE, "NC4HW4")], "LRN", **fields))


@pytest.mark.parametrize("across", [0, 1])
def test_normalize(across):
    net = Net()
    net.check(net.op("Normalize", [net.input(IMAGE, "NC4HW4")], "Normalize", acrossSpatial=across, eps=1, scale=GAMMA))


def test_normalize_with_caffes_shared_scale_which_mnn_refuses():
    net = Net()
    y = net.op("Normalize", [net.input(IMAGE, "NC4HW4")], "Normalize", channelShared=1, scale=[20])
    net.check(y, expected=[20 * IMAGE / np.linalg.norm(IMAGE, axis=1, keepdims=True)])


@pytest.mark.parametrize(
    ("kind", "fields", "complaint"),
    [
        ("Scale", {"scaleData": [1, 2]}, "expected a number for each of 6 channels, got 2"),
        ("Scale", {}, "it has no scale"),
        ("BatchNorm", {}, "expected a number for each of 6 channels, got 0"),
        ("GroupNorm", {"group": 4}, "can't divide 6 channels into 4 groups"),
        ("LayerNorm", {"axis": [-1], "gamma": [1], "beta": [1]}, "expected 4 parameters"),
        ("LayerNorm", {"axis": [0, 1, 2, 3, 3]}, "expected at most 4 axes"),
        ("LRN", {}, "expected a positive size, got 0"),
    ],
)
def test_names_the_fault_in_a_table(kind, fields, complaint):
    net = Net()
    with pytest.raises(tercel.Error, match=f"{kind} #1 'op1': {complaint}"):
        tercel.load(net.build(net.op(kind, [net.input(IMAGE)], kind, **fields)))
