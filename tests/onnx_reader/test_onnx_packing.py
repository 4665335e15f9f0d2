"""Packed codes against Python's integers, and GGUF's blocks against ONNX's reference implementation."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import tercel
from support.compare import WAYS_TO_RUN
from support.onnx_models import check_node_gives, single_node

# The elements and the bytes of a block.
BLOCKS = {
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_gguf_blocks(name):
    elements, size = BLOCKS[name]
    payload = np.random.default_rng(0).integers(0, 256, 200 * size, np.uint8)
    model, feeds = single_node("DequantizePacked", payload, format="gguf:" + name, shape=[100, 2 * elements], opset=29)
    with np.errstate(all="ignore"):
        (expected,) = ReferenceEvaluator(model).run(None, feeds)
    for options in WAYS_TO_RUN.values():
        actual = tercel.Session(tercel.load(model.SerializeToString()), **options).run(feeds)["y0"]
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "shape", "complaint"),
    [("iq1_s", [256], "format 'gguf:iq1_s'"), ("q4_0", [2, 16], "whole blocks"), ("q4_0", [32], "can't reshape")],
)
def test_unusable_gguf_blocks(name, shape, complaint):
    model, _ = single_node("DequantizePacked", np.zeros(50, np.uint8), format="gguf:" + name, shape=shape, opset=29)
    with pytest.raises(tercel.Error, match=f"DequantizePacked.*{complaint}"):
        tercel.load(model.SerializeToString())


@pytest.mark.parametrize("options", [{"bits": 5}, {"radix": 3, "group_size": 39}, {"radix": 7, "group_size": 2}])
@pytest.mark.parametrize("storage", [np.uint8, np.uint32])
def test_packing(options, storage):
    radix, size = options.get("radix", 32), options.get("group_size", 1)
    codes = np.random.default_rng(0).integers(0, radix, 83, np.uint8)
    width, word = (radix**size - 1).bit_length(), np.dtype(storage).itemsize
    number = sum(int(code) * radix ** (i % size) << (i // size * width) for i, code in enumerate(codes))
    count = -(-(-(-len(codes) // size) * width) // (8 * word))
    words = np.frombuffer(number.to_bytes(count * word, "little"), storage)
    check_node_gives([words], "Pack", codes, output_type={1: 2, 4: 12}[word], opset=29, **options)
    check_node_gives([codes], "Unpack", words, np.array(len(codes)), opset=29, **options)
