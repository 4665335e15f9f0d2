"""Scales and zero points: how they move, and those that are impossible."""

import numpy as np
import pytest

import tercel
from support.tflite_models import (
    Model,
    check,
    const,
    fed,
    floats,
    integers,
    pack,
    pack_int4,
    result,
    schema,
    single,
    table,
)

DTYPES = [np.uint8, np.int8, np.int16]


def quantized(*shape, dtype=np.int8, seed=0, **fields):
    limits = np.iinfo(dtype)
    fields = {"scale": 0.25, "zero_point": 0 if dtype == np.int16 else 37} | fields
    return fed(integers(*shape, low=limits.min, high=limits.max, dtype=dtype, seed=seed), **fields)


def failure(model, kind):
    with pytest.raises(tercel.Error) as caught:
        tercel.load(bytes(model))
    assert caught.value.kind == kind, caught.value
    return str(caught.value)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("operator", "operands", "options"),
    [
        ("BATCH_TO_SPACE_ND", ([2, 2], [[0, 1], [1, 0]]), {}),
        ("BROADCAST_TO", ([2, 4, 2, 6, 4],), {}),
        ("EXPAND_DIMS", (1,), {}),
        ("GATHER", ([1, 0, 1],), {"axis": 1}),
        ("GATHER_ND", ([[3, 1], [0, 0]],), {}),
        ("MIRROR_PAD", ([[0, 0], [1, 1], [2, 3], [0, 0]],), {"mode": "REFLECT"}),
        ("PAD", ([[0, 0], [1, 2], [3, 0], [0, 1]],), {}),
        ("RESHAPE", ([-1, 3],), {}),
        ("REVERSE_V2", ([2],), {}),
        ("SLICE", ([1, 0, 2, 0], [2, -1, 3, 4]), {}),
        ("SPACE_TO_BATCH_ND", ([2, 2], [[1, 1], [0, 2]]), {}),
        ("STRIDED_SLICE", ([0, 0, 5, 0], [4, 2, 0, 4], [2, 1, -2, 1]), {}),
        ("TRANSPOSE", ([2, 0, 3, 1],), {}),
    ],
)
def test_movement(operator, operands, options, dtype):
    check(operator, quantized(4, 2, 6, 4, dtype=dtype), *operands, **options)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_blocks_and_tiles(dtype):
    model = Model()
    model.op("TILE", quantized(2, 3, dtype=dtype), [3, 2])
    model.op(
        "DEPTH_TO_SPACE", model.op("SPACE_TO_DEPTH", quantized(1, 6, 6, 4, dtype=dtype), block_size=3), block_size=2
    )
    model.check()


@pytest.mark.parametrize("dtype", DTYPES)
def test_parts(dtype):
    x = quantized(2, 6, dtype=dtype)

    def alike():
        return result(dtype, scale=x.scale, zero_point=x.zero_point)

    model = Model()
    halves = model.op("SPLIT", 1, x, out=[alike(), alike()], num_splits=2)
    rows = model.op("UNPACK", model.op("CONCATENATION", *halves[::-1], axis=1), out=[alike(), alike()], num=2)
    model.op("PACK", *rows, values_count=2, axis=1)
    model.check()


@pytest.mark.parametrize("dtype", DTYPES)
def test_padding_with_a_value(dtype):
    check("PADV2", quantized(2, 3, dtype=dtype), [[1, 0], [2, 1]], quantized(1, dtype=dtype))


@pytest.mark.parametrize("seed", range(8))
def test_uint8_concatenation_rescales(seed):
    scales, zeros = floats(3, low=0.01, high=0.1, seed=seed), integers(3, low=0, high=255, seed=seed)
    parts = [fed(np.arange(256, dtype=np.uint8), scale=s, zero_point=z) for s, z in zip(scales, zeros, strict=True)]
    check("CONCATENATION", *parts)


def test_shape_of_a_quantized_tensor_as_an_input():
    model = Model()
    shape = model.op("SHAPE", quantized(3, 4), out=np.int32, out_type="INT32")
    model.op("RESHAPE", quantized(2, 6), shape)
    model.check()


def test_input_passed_on_under_another_scale():
    check("TRANSPOSE", quantized(3), [0], out=result(np.int8, scale=0.5, zero_point=-1))


def convolution(x=None, weights=None, bias=None, out=None):
    """Each argument changes the fields of one tensor."""
    return single(
        "CONV_2D",
        quantized(1, 3, 3, 2, **{"name": "x"} | (x or {})),
        const(integers(3, 1, 1, 2, dtype=np.int8), **{"name": "w", "scale": [0.1, 0.2, 0.3]} | (weights or {})),
        const(integers(3), **{"name": "b", "scale": [0.025, 0.05, 0.075]} | (bias or {})),
        out=result(np.int8, **{"name": "y", "scale": 1} | (out or {})),
    )


def test_oddities_of_real_files():
    convolution(bias={"quantized_axis": 3}).check_like(convolution())
    convolution(weights={"scale": [1e-35, 0, 0.3]}).check()
    check("GATHER", fed(floats(3), scale=0.0), const([2, 0], scale=0.0))
    check("ADD", fed(integers(3), scale=0.5), fed(integers(3, seed=1), scale=2.0))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"x": {"scale": np.nan}}, "'x': it has the scale nan"),
        ({"weights": {"scale": [1, np.inf, 1]}}, "'w': it has the scale inf"),
        ({"bias": {"scale": -1}}, "'b': it has the scale -1"),
        ({"out": {"scale": 0}}, "'y': it is a result, but has the scale 0"),
        ({"out": {"scale": None}}, "'y': expected one scale, got 0"),
        ({"x": {"scale": [1, 1], "quantized_axis": 3}}, "'x': expected one scale, got 2"),
        ({"weights": {"scale": [1, 1]}}, "'w': expected 1 or 3 scales, got 2"),
        ({"weights": {"zero_point": [0]}}, "'w': it has 3 scales, but 1 zero points"),
        ({"x": {"zero_point": 128}}, "'x': its zero point 128 is outside the range of int8"),
        ({"weights": {"quantized_axis": 4}}, "'w': it is quantized along axis 4, but has 4 dimensions"),
        ({"weights": {"quantized_axis": -1}}, "'w': it is quantized along axis -1"),
        ({"weights": {"scale": [1, 2], "quantized_axis": 3}}, "scales along axis 0, got them along axis 3"),
        ({"weights": {"scale": None}}, "the weights have no scale"),
        ({"x": {"scale": 1e30}, "out": {"scale": 1e-30}}, "the scales give the multiplier"),
    ],
)
def test_impossible_quantization(changes, complaint):
    assert complaint in failure(convolution(**changes), "invalid_model")


def fully_connected(x, weights, bias=None, **options):
    return single("FULLY_CONNECTED", x, weights, bias, **options)


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (single("CONCATENATION", quantized(2), quantized(2, scale=1)), "input 1 and the output differ in scale"),
        (single("PACK", quantized(2), quantized(2, zero_point=1), values_count=2), "input 1 and the output differ"),
        (single("PADV2", quantized(2), [[1, 1]], quantized(1, scale=1)), "input 2 and the output differ"),
        (fully_connected(quantized(1, 2), quantized(1, 2), const([1], scale=1)), "the bias has the scale 1, but"),
        (fully_connected(quantized(1, 2, dtype=np.int16), quantized(1, 2), floats(1)), "a bias of int32 or int64"),
        (fully_connected(floats(1, 2), quantized(3, 2, zero_point=0), floats(1)), "expected a bias of shape [3]"),
        (fully_connected(floats(1, 16), floats(4, 16), weights_format="SHUFFLED4x16INT8"), "can't be shuffled"),
        (fully_connected(floats(1, 2), floats(1, 2), weights_format=2), "there is no weights format number 2"),
        (fully_connected(floats(1, 2), pack_int4(np.ones(9), shape=(1, 2), scale=1)), "need 1 bytes, but it has 5"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_contradictions(model, complaint):
    assert complaint in failure(model, "invalid_model")


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (single("RANGE", quantized(), quantized(), quantized()), "RANGE on quantized tensors"),
        (single("RESHAPE", quantized(2, type="INT4"), [2]), "RESHAPE on INT4 tensors"),
        (convolution(weights={"zero_point": 1}), "CONV_2D with weights whose zero point is not 0"),
        (fully_connected(floats(1, 2), quantized(1, 2)), "FULLY_CONNECTED with weights whose zero point is not 0"),
        (
            fully_connected(floats(1, 2), quantized(1, 2, dtype=np.int16)),
            "FULLY_CONNECTED with float input and int16 weights",
        ),
        (
            fully_connected(quantized(1, 2), quantized(1, 2, dtype=np.uint8)),
            "FULLY_CONNECTED with int8 input, uint8 weights and int8 output",
        ),
        (
            single("CONCATENATION", quantized(2), activation="RELU"),
            "CONCATENATION with quantized tensors and the fused activation RELU",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(model, reason):
    assert failure(model, "unsupported") == f"unsupported operators: {reason}"


def test_blockwise_quantization_is_refused():
    tables = fully_connected(floats(1, 2), quantized(1, 2, zero_point=0)).tables()
    quantization = tables.subgraphs[0].tensors[1].quantization
    quantization.detailsType, quantization.details = (
        schema.QuantizationDetails.CustomQuantization,
        table("CustomQuantization"),
    )
    assert "FULLY_CONNECTED on blockwise or custom quantized tensors" in failure(pack(tables), "unsupported")


def test_scales_that_are_read_far_more_often_than_the_file_is_long():
    model = single("CONCATENATION", *[quantized(4000, scale=np.ones(4000))] * 4000, out=np.int8)
    assert "its lists and names overlap" in failure(model, "invalid_model")
