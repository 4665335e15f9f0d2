"""What ONNX's node tests leave out of the network and vision operators: other domains, older opsets, open
dimensions and bad inputs."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import tercel
from support.compare import WAYS_TO_RUN, check_model
from support.onnx_models import Weight, floats, ints, random, run_onnxruntime, single_node

MICROSOFT = {"domain": "com.microsoft"}
IMAGE = random(2, 4, 7, 6)
TOKENS = random(2, 5, 8)
HEADS = random(2, 4, 3, 6)
BOXES = np.array([[0.5, 1, 5, 6.5], [-3, -2, 9, 4], [2, 2, 2.25, 2.5]], np.float32)
LABELS = np.array([[0, 4, 2, 2, 1, 3, 0, 2]] * 2)


def case(op_type, *operands, **options):
    return pytest.param(op_type, operands, options, id=op_type)


def weight(*shape):
    return Weight(random(*shape, seed=1))


def models(op_type, operands, options):
    """The node with fixed dimensions, with those of its first operand open, and with those of all fed ones open."""
    for opened in (0, 1, len(operands)):
        model, feeds = single_node(op_type, *operands, **options)
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        for info in model.graph.input[:opened]:
            for dim in info.type.tensor_type.shape.dim:
                dim.Clear()
        yield model, feeds


def fused_conv(activation, *addend, **options):
    return case(
        "FusedConv", IMAGE, weight(3, 4, 3, 3), weight(3), *addend, activation=activation, **options, **MICROSOFT
    )


def resize(x, scales=None, sizes=None, roi=None, opset=19, **options):
    return case("Resize", x, roi, scales, sizes, opset=opset, **options)


AS_ONNXRUNTIME = [
    fused_conv("Relu", random(2, 3, 5, 4)),
    fused_conv("Tanh", pads=[1, 0, 1, 2]),
    fused_conv("Sigmoid"),
    fused_conv("LeakyRelu", activation_params=[0.3]),
    fused_conv("Clip", activation_params=[-1.0, 2.0]),
    fused_conv("HardSigmoid", activation_params=[0.1, 0.4]),
    case("FusedMatMul", TOKENS, random(2, 3, 5), alpha=0.5, transA=1, transB=1, **MICROSOFT),
    case("FusedMatMul", HEADS, random(6, 4, 3, 5), transBatchA=1, transBatchB=1, **MICROSOFT),
    case("FusedMatMul", HEADS, random(4, 3, 2, 5), transBatchA=1, transA=1, **MICROSOFT),
    case("Gelu", TOKENS, **MICROSOFT),
    case("BiasGelu", TOKENS, weight(8), **MICROSOFT),
    case("FastGelu", TOKENS, **MICROSOFT),
    case("FastGelu", TOKENS, weight(8), **MICROSOFT),
    case("SkipLayerNormalization", TOKENS, random(5, 8), weight(8), **MICROSOFT),
    case("SkipLayerNormalization", TOKENS, TOKENS**2, weight(8), random(8), weight(8), epsilon=0.1, **MICROSOFT),
    case("Affine", TOKENS, alpha=2.0, beta=-0.5, opset=7),
    case("ImageScaler", IMAGE, scale=0.5, bias=[1.0, 2.0, 3.0, 4.0], opset=7),
    case("Crop", IMAGE, border=[1, 2, 0, 3], opset=7),
    case("Crop", IMAGE, border=[1, 2, 0, 0], scale=[3, 4], opset=7),
    case("LayerNormalization", IMAGE, random(7, 6), weight(7, 6), axis=2, outputs=3),
    case("LayerNormalization", random(3, 8, dtype=np.float64), random(8, dtype=np.float64)),
    case("RMSNormalization", TOKENS, weight(8), opset=23),
    case("GroupNormalization", IMAGE, weight(4), random(4), num_groups=2),
    case("MeanVarianceNormalization", IMAGE, axes=[2, 3], opset=9),
    case("BatchNormalization", IMAGE, *[np.abs(random(4, seed=s)) for s in range(4)], training_mode=1, outputs=3),
    case("Celu", TOKENS, alpha=-2.0),
    case("Shrink", random(20, dtype=np.int32), bias=1.5, lambd=2.5),
    case("MaxPool", IMAGE, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 0, 0], ceil_mode=1, outputs=2),
    case("MaxPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_LOWER", storage_order=1, outputs=2),
    case("MaxPool", random(1, 2, 5, 4, 6, dtype=np.int8), kernel_shape=[2, 2, 2], dilations=[2, 1, 2], outputs=2),
    case("MaxUnpool", random(1, 2, 2), np.array([[[1, 2], [4, 7]]]), kernel_shape=[2], strides=[2]),
    case("LpPool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1, p=3),
    case("Col2Im", random(2, 12, 10), ints(5, 4), ints(2, 3), pads=[1, 0, 1, 1], strides=[1, 2], dilations=[2, 1]),
    case("MaxRoiPool", IMAGE, np.c_[np.float32([1, 0, 1]), BOXES], pooled_shape=[2, 3], spatial_scale=0.8),
    case("RoiAlign", IMAGE, BOXES, np.array([1, 0, 1]), output_height=2, output_width=3, opset=10),
    case("RoiAlign", IMAGE, BOXES, np.array([1, 0, 1]), output_height=2, mode="max", sampling_ratio=2, opset=16),
    case("AffineGrid", random(2, 2, 3), ints(2, 1, 3, 4)),
    case(
        "DeformConv",
        IMAGE,
        weight(6, 2, 3, 2),
        random(2, 24, 3, 5),
        weight(6),
        random(2, 12, 3, 5),
        group=2,
        offset_group=2,
        strides=[2, 1],
    ),
    *(
        case("GridSample", IMAGE, random(2, 5, 3, 2), mode=mode, padding_mode=padding, align_corners=corners, opset=16)
        for mode in ("nearest", "bilinear", "bicubic")
        for padding in ("zeros", "border", "reflection")
        for corners in (0, 1)
    ),
    resize(IMAGE, floats(1, 1, 1.5, 0.7), mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5),
    resize(IMAGE, sizes=ints(2, 4, 3, 9), mode="linear", antialias=1, exclude_outside=1),
    resize(IMAGE, sizes=ints(4, 4), axes=[2, 3], mode="linear", keep_aspect_ratio_policy="not_smaller"),
    resize(
        IMAGE,
        sizes=ints(2, 4, 5, 4),
        roi=floats(0, 0, 0.1, -0.3, 1, 1, 0.8, 0.9),
        mode="linear",
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=7.0,
    ),
    case(
        "Attention",
        HEADS,
        random(2, 2, 5, 6),
        random(2, 2, 5, 4),
        random(3, 7),
        random(2, 2, 2, 6),
        random(2, 2, 2, 4),
        opset=23,
        outputs=3,
    ),
    case("Attention", TOKENS, TOKENS**2, -TOKENS, q_num_heads=2, kv_num_heads=2, is_causal=1, opset=23),
    case(
        "RotaryEmbedding",
        HEADS,
        random(9, 2),
        weight(9, 2),
        np.array([[0, 8, 3], [1, 1, 5]]),
        rotary_embedding_dim=4,
        interleaved=1,
        opset=23,
    ),
    case("NegativeLogLikelihoodLoss", TOKENS, LABELS, weight(5), ignore_index=2),
    case("SoftmaxCrossEntropyLoss", TOKENS, LABELS, reduction="none", outputs=2),
    case("NonMaxSuppression", random(2, 9, 4), random(2, 3, 9), ints(4), floats(0.1), floats(-1)),
]

# ONNX Runtime lacks these, or truncates the integers that ONNX rounds.
AS_THE_REFERENCE = [
    case(
        "LinearAttention",
        TOKENS,
        random(2, 5, 4),
        random(2, 5, 6),
        random(2, 2, 2, 3),
        -(random(2, 5, 2) ** 2),
        random(2, 5, 1),
        q_num_heads=4,
        kv_num_heads=2,
        opset=29,
        outputs=3,
    ),
    case("CausalConvWithState", TOKENS, weight(5, 1, 3), weight(5), random(2, 5, 4), dilation=2, opset=29, outputs=2),
    case("SwiGLU", TOKENS, TOKENS**2, alpha=0.5, opset=28),
    resize(random(1, 2, 5, 4, dtype=np.uint8) * 28, floats(1, 1, 2, 2), mode="cubic"),
    resize(random(1, 2, 5, 4, dtype=np.int32), floats(1, 1, 2, 0.5), mode="linear"),
]


@pytest.mark.parametrize(("op_type", "operands", "options"), AS_ONNXRUNTIME)
def test_as_onnxruntime(op_type, operands, options):
    variants = list(models(op_type, operands, options))
    expected = run_onnxruntime(*variants[0])
    for model, feeds in variants:
        check_model(model.SerializeToString(), feeds, expected, 1e-5)


@pytest.mark.parametrize(("op_type", "operands", "options"), AS_THE_REFERENCE)
def test_as_the_reference(op_type, operands, options):
    for model, feeds in models(op_type, operands, options):
        check_model(model.SerializeToString(), feeds, ReferenceEvaluator(model).run(None, feeds), 1e-5)


def test_group_normalization_had_weights_for_each_group():
    scale, bias = random(2), random(2, seed=1)
    newer = single_node("GroupNormalization", IMAGE, scale.repeat(2), bias.repeat(2), num_groups=2)
    model, feeds = single_node("GroupNormalization", IMAGE, scale, bias, num_groups=2, opset=18)
    check_model(model.SerializeToString(), feeds, run_onnxruntime(*newer), 1e-5)


def test_skip_layer_normalization_gives_its_sum():
    operands = (TOKENS, TOKENS**2, weight(8), weight(8), weight(8))
    for model, feeds in models("SkipLayerNormalization", operands, {"outputs": 4, **MICROSOFT}):
        model.graph.node[0].output[1:3] = ["", ""]
        del model.graph.output[1:3]
        check_model(model.SerializeToString(), feeds, run_onnxruntime(model, feeds), 1e-5)


BAD = [
    case("LayerNormalization", TOKENS, random(7)),
    case("GroupNormalization", IMAGE, random(4), random(4), num_groups=3),
    case("SwiGLU", TOKENS, TOKENS[:1], opset=28),
    case("FusedConv", IMAGE, weight(3, 4, 3, 3), activation="Clip", **MICROSOFT),
    case("Crop", IMAGE, border=[4, 0, 3, 0], opset=7),
    case("ImageScaler", IMAGE, bias=[1.0], opset=7),
    case("Attention", HEADS, HEADS[:, :3], HEADS[:, :3], opset=23),
    case("Attention", HEADS, HEADS, HEADS, random(3, 4), opset=23),
    case("RotaryEmbedding", HEADS, random(9, 3), random(9, 3), np.full((2, 3), 9), opset=23),
    case("RotaryEmbedding", HEADS, random(2, 3, 1), random(2, 3, 1), opset=23),
    case("GroupedMatMul", random(2, 3), weight(4, 3, 5), np.array([[0], [-1]]), opset=29),
    case("MaxUnpool", random(1, 1, 2), np.array([[[1, 4]]]), kernel_shape=[2], strides=[2]),
    case("MaxUnpool", random(1, 1, 2), np.array([[[1, -1]]]), kernel_shape=[2], strides=[2]),
    case("Col2Im", random(1, 4, 5), ints(3, 3), ints(2, 2)),
    case("RoiAlign", IMAGE, BOXES, np.array([0, 2, 0])),
    case("RoiAlign", IMAGE, BOXES * np.float32(1e30), np.array([0, 0, 0])),
    case("MaxRoiPool", IMAGE, np.float32([[0, 0, np.nan, 1, 1]]), pooled_shape=[2, 2]),
    case("GridSample", IMAGE, random(2, 5, 3, 3)),
    case("DeformConv", IMAGE, weight(6, 4, 3, 2), random(2, 12, 25, 1)),
    resize(IMAGE, np.float32([1, 1, -1, 2]), mode="cubic"),
    case("NegativeLogLikelihoodLoss", TOKENS, LABELS + 1),
    case("NegativeLogLikelihoodLoss", TOKENS, LABELS - 1),
]


@pytest.mark.parametrize(("op_type", "operands", "options"), BAD)
def test_bad_input_names_the_operator(op_type, operands, options):
    for model, feeds in models(op_type, operands, options):
        for way in WAYS_TO_RUN.values():
            with pytest.raises(tercel.Error, match=f"{op_type} 'node'"):
                tercel.Session(tercel.load(model.SerializeToString()), **way).run(feeds)


IN_ANY_FLOAT = [
    case("LayerNormalization", TOKENS, random(8)),
    case("GroupNormalization", IMAGE, random(4), random(4), num_groups=2),
    case("GridSample", IMAGE, random(2, 5, 3, 2), mode="cubic"),
    case("RoiAlign", IMAGE, BOXES, np.array([1, 0, 1]), output_height=2),
    case("Col2Im", random(2, 4, 4), ints(3, 3), ints(2, 2)),
    case("SoftmaxCrossEntropyLoss", TOKENS, LABELS),
    resize(IMAGE, floats(1, 1, 0.5, 0.7), mode="cubic", antialias=1),
]


@pytest.mark.parametrize(("op_type", "operands", "options"), IN_ANY_FLOAT)
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2**-10), (np.float64, 1e-5)])
def test_other_floats_round_only_the_result(op_type, operands, options, dtype, tolerance):
    def node(final):
        is_float = [getattr(x, "dtype", None) == np.float32 for x in operands]
        cast = [x.astype(dtype).astype(final) if f else x for x, f in zip(operands, is_float, strict=True)]
        return single_node(op_type, *cast, **options)

    model, feeds = node(dtype)
    expected = [y.astype(dtype) for y in run_onnxruntime(*node(np.float32))]
    check_model(model.SerializeToString(), feeds, expected, tolerance)
