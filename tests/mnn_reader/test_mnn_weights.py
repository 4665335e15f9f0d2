import struct

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.mnn_models import Net, convert, run_in_mnn
from support.onnx_models import Weight, random, single_node

LAYERS = {
    "dense": ("Conv", (16, 64, 1, 1), {}),
    "spatial": ("Conv", (16, 64, 3, 3), {}),
    "depthwise": ("Conv", (64, 1, 3, 3), {"group": 64}),
    "transposed": ("ConvTranspose", (64, 8, 2, 2), {}),
}


def converted(folder, layer, options, density=1):
    """The model's path, its inputs and the name of its output."""
    kind, shape, attributes = LAYERS[layer]
    weights = random(*shape) * (np.random.default_rng(0).random(shape) < density)
    bias = random(shape[kind == "ConvTranspose"])
    source, feeds = single_node(kind, random(1, 64, 5, 4), Weight(weights), Weight(bias), opset=13, **attributes)
    path = folder / "model.mnn"
    convert(source.SerializeToString(), "ONNX", *options.split(), to=path)
    return path, feeds, [source.graph.output[0].name]


def check_converted(*arguments):
    """Returns the size of the files."""
    path, feeds, outputs = converted(*arguments)
    check_model(path, feeds, run_in_mnn(path, feeds, outputs))
    return sum(file.stat().st_size for file in path.parent.iterdir())


@pytest.mark.parametrize("symmetry", ["", "--weightQuantAsymmetric=0"])
@pytest.mark.parametrize("bits", range(2, 9))
def test_widths(tmp_path, bits, symmetry):
    check_converted(tmp_path, "spatial", f"--weightQuantBits {bits} {symmetry}")


@pytest.mark.parametrize("place", ["", "--saveExternalData"])
@pytest.mark.parametrize("encoding", ["", "--fp16", "--weightQuantBits 8", "--weightQuantBits 4 --weightQuantBlock 32"])
@pytest.mark.parametrize("layer", LAYERS)
def test_encodings(tmp_path, layer, encoding, place):
    check_converted(tmp_path, layer, f"{encoding} {place}")


@pytest.mark.parametrize("place", ["", "--saveExternalData"])
@pytest.mark.parametrize(
    "encoding",
    [
        "",
        "--weightQuantBits 8",
        "--weightQuantBits 5 --weightQuantAsymmetric=0",
        "--weightQuantBits 8 --weightQuantBlock 32",
    ],
)
def test_pruned_weights(tmp_path, encoding, place):
    size = check_converted(tmp_path, "spatial", f"{encoding} {place} --detectSparseSpeedUp", 0.05)
    assert size < 16 * 64 * 9 * (0.6 if encoding else 2), "the converter has stored every weight"


def packed(numbers, bits):
    return np.packbits(np.unpackbits(np.uint8(numbers)[:, None], axis=1)[:, 8 - bits :]).tobytes()


TABLE = struct.pack("<B5b", 5, 90, -7, 0, -128, 33)
INDICES = np.arange(24) * 7 % 5
SIZES = struct.pack("<B2H", 2, 4, 6)
INDEXED = SIZES + TABLE + packed(INDICES, 3)
SCALES = [0.5, 0.25, 0.1, 0.2]
PAIRS = [-1, 0.5, -0.25, 0.125, -0.3, 0.1, 0, 0.2]


def sparse(distances, indices, bits=3):
    return SIZES + struct.pack("<IB", len(distances), bits) + packed(distances, 3) + TABLE + packed(indices, 3)


SPARSE = sparse([0, 2, 7, 1, 7, 6], [4, 0, 1, 3, 3, 1])


def dense_layer(buffer=b"", **fields):
    net = Net()
    encoded = {"type": 1, "alpha": SCALES, "quantScale": 1, "buffer": np.frombuffer(buffer, np.int8)} | fields
    table = {"common": {"outputCount": 4, "inputCount": 6}, "bias": random(4), "quanParameter": encoded}
    return net, net.op("Convolution", [net.input(random(1, 6, 3, 3), "NC4HW4")], "Convolution2D", **table)


STREAMS = {
    "unsorted table": {"buffer": INDEXED, "quantScale": 0.5},
    "one entry": {"buffer": SIZES + b"\x01\x09" + bytes(3)},
    "wide sizes": {"buffer": struct.pack("<B2I", 2, 4, 6) + INDEXED[5:], "shapeInt32": True},
    "pairs": {"buffer": INDEXED, "alpha": PAIRS, "readType": 4, "aMin": -8},
    "pairs from -128": {"buffer": INDEXED, "alpha": PAIRS, "readType": 4},
    "blocks": {"buffer": INDEXED, "alpha": SCALES * 3},
    "float16 scales": {
        "buffer": INDEXED,
        "alpha": [],
        "scaleStorage": "FP16",
        "alphaFp16": np.float16(SCALES).view(np.uint16),
    },
    "sparse": {"buffer": SPARSE, "type": 2},
    "sparse pairs": {"buffer": SPARSE, "type": 2, "alpha": PAIRS, "readType": 4, "aMin": -4},
    "plain": {"buffer": bytes(range(116, 140)), "type": 4},
    "early plain": {"buffer": bytes(range(116, 140)), "type": 4, "alpha": PAIRS, "quantScale": 0},
    "rounded input": {"buffer": INDEXED, "has_scaleInt": True, "quantScale": 40, "aMin": -50, "aMaxOrBits": 60},
}


@pytest.mark.parametrize("name", STREAMS)
def test_streams(name):
    net, y = dense_layer(**STREAMS[name])
    net.check(y)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        *[({"buffer": INDEXED[:size]}, "the weight stream ends early") for size in (0, 3, 8, -1)],
        *[({"buffer": SPARSE[:size], "type": 2}, "the weight stream ends early") for size in (7, 11, -1)],
        ({"buffer": SIZES + b"\xff\xff\xff\xff\x08", "type": 2}, "the weight stream ends early"),
        ({"buffer": SIZES + TABLE + packed([*INDICES[1:], 5], 3)}, "a weight has the index 5 in a table of 5"),
        ({"buffer": sparse([1], [7]), "type": 2}, "a weight has the index 7 in a table of 5"),
        ({"buffer": sparse([7, 7, 7, 3], [0] * 4), "type": 2}, "a sparse weight has the place 24 among 24"),
        ({"buffer": sparse([1], [0], bits=9), "type": 2}, "the weight stream has numbers of 9 bits"),
        ({"buffer": b"\x05" + INDEXED[1:]}, "the weight stream has 5 axes"),
        ({"buffer": INDEXED, "alpha": []}, "0 scales don't suit 24 weights"),
        ({"buffer": INDEXED, "alpha": [1] * 5}, "5 scales don't suit 24 weights"),
        ({"buffer": INDEXED, "alpha": [1] * 3, "readType": 4}, "3 minima and scales don't suit"),
        ({"buffer": bytes(47), "type": 3}, "a constant of type float16"),
        ({"type": 0, "index": [1, 2, 3, 24], "weightSize": 24}, "a sparse weight has the place 24 among 24"),
        ({"type": 0, "index": [1], "weightSize": 24}, "there are 1 places for 4 weights"),
    ],
)
def test_refuses_bad_weights(fields, complaint):
    net, y = dense_layer(**fields)
    with pytest.raises(tercel.Error, match=f"Convolution #1 'op1': {complaint}"):
        tercel.load(net.build(y))


def test_refuses_an_unknown_encoding():
    net, y = dense_layer(INDEXED, type=6)
    with pytest.raises(tercel.Error, match="Convolution with weights of encoding 6"):
        tercel.load(net.build(y))


@pytest.mark.parametrize("encoding", ["", "--weightQuantBits 8"])
def test_refuses_a_short_or_missing_weight_file(tmp_path, encoding):
    path, _, _ = converted(tmp_path, "spatial", f"{encoding} --saveExternalData")
    weights = tmp_path / "model.mnn.weight"
    weights.write_bytes(weights.read_bytes()[:-1])
    place = r"Convolution #\d+ '.+': its file 'model.mnn.weight': "
    with pytest.raises(tercel.Error, match=place + ".* don't lie within"):
        tercel.load(path)
    weights.unlink()
    with pytest.raises(tercel.Error, match=place + "can't open"):
        tercel.load(path)
