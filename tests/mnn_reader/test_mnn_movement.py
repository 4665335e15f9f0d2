import numpy as np
import pytest

from support.mnn_cases import Case, ramp
from support.mnn_models import blob
from support.tflite_models import Oracle, single

X = ramp(2, 6, 4, 8)
LAYOUTS = ["NCHW", "NHWC", "NC4HW4"]
MOST = 2**31 - 1


def split(outputs, *sizes, **fields):
    return Case("Slice", X, *sizes, table="Slice", outputs=outputs, **{"axis": 1} | fields)


def strided(*operands, **fields):
    return Case("StridedSlice", X, *operands, table="StridedSliceParam", **fields)


def blocks(kind, x, block, margins, **options):
    return Case(
        kind, x, table="SpaceBatch", blockShape=blob(np.int32(block)), padding=blob(np.int32(margins)), **options
    )


CASES = [
    Case("Permute", X, table="Permute", dims=[0, 3, 1, 2], layout="NC4HW4"),
    Case("Permute", X, table="Permute"),
    Case("Transpose", X, [2, 0, 3, 1]),
    Case("Transpose", X, np.int32([1, 3, 0, 2])),
    Case("Concat", X, -ramp(2, 3, 4, 8), X, table="Axis", axis=1, layout="NC4HW4"),
    Case("Concat", X, -ramp(2, 6, 4, 1), table="Axis", axis=-1),
    Case("Concat", np.int32([1, 2]), [], [4], table="Axis"),
    # MNN loses scalars.
    Case("Concat", np.int32([1, 2]), 3, table="Axis", expected=[np.int32([1, 2, 3])]),
    Case("Pack", X, -X, table="PackParam", axis=-2),
    Case("Pack", 5, np.int32([2]), table="PackParam"),
    Case("Unpack", X, table="Axis", axis=-2, outputs=4),
    Case("Unpack", X, table="Axis", axis=1, outputs=2),
    split(3, slicePoints=[1, 4], layout="NC4HW4"),
    split(2, slicePoints=[2], sourceType="TENSORFLOW", axis=-1),
    split(2, slicePoints=[3], sourceType="TENSORFLOW"),
    split(3, slicePoints=[1, -1, 2], sourceType="TENSORFLOW"),
    split(2, slicePoints=[1], sourceType="TFLITE"),
    split(2, slicePoints=[1, 2, 3], sourceType="ONNX"),
    split(3, sourceType="TORCH"),
    split(3, slicePoints=[2], sourceType="TORCH"),
    split(2, [4, 2], sourceType="TORCH"),
    split(2, np.int32([1, 5]), sourceType="TORCH"),
    # MNN reads past the end, where PyTorch's last part is short.
    split(2, slicePoints=[4], sourceType="TORCH", expected=[X[:, :4], X[:, 4:]]),
    Case("SliceTf", X, [0, 2, -3, 1], [-1, 3, 2, -1]),
    Case("SliceTf", X, np.int32([1, 0, 1, 1]), np.int32([1, -1, 2, 3])),
    strided([0, 1], [2, -1], [1, 2]),
    strided([1, 1, 1], [2, 3, 2], [1, 1, 1], beginMask=2, endMask=4, shrinkAxisMask=1),
    strided([0, 1], [0, 7], [1, 3], ellipsisMask=1),
    strided([0, 0, 2], [1, 0, 5], [1, 1, 1], newAxisMask=2),
    strided([0] * 3, [0] * 3, [1, 1, -1], beginMask=7, endMask=7, expected=[X[:, :, ::-1]]),  # MNN overruns a buffer.
    strided([0, 1], [2, 5], [1, 2], -ramp(4, 1)),
    strided([1], [MOST], fromType=1),
    strided([-3, 1], [MOST, -1], [-1, 1], fromType=1),
    strided([1, 0], [MOST, 3], [3, 2], np.int32([3, 2]), fromType=1),
    # Going backwards, MNN limits the end to the rank instead of the size.
    strided([7], [5], [3], [-1], fromType=1, expected=[X[..., 7:5:-1]]),
    Case("Crop", X, ramp(1, 1, 2, 3), table="Crop", offset=[1], layout="NC4HW4"),
    Case("Crop", X, ramp(1, 3, 2, 5), table="Crop", axis=1, offset=[2, 0, 3]),
    *(
        Case("Padding", X, [0, 0, 1, 0, 2, 1, 0, 3], table="PadParam", mode=mode)
        for mode in ("CONSTANT", "REFLECT", "SYMMETRIC", "EDGE")
    ),
    Case("Padding", X, [[0, 0], [1, 2], [0, 0], [1, 0]], layout="NC4HW4"),
    Case("Padding", X, np.int32([0, 0, 0, 0, 1, 1, 2, 0]), -2.5, table="PadParam"),
    Case("Padding", X, [0, 0, 0, 0, -1, 2, 1, -2], table="PadParam"),
    Case("Tile", X, [1, 2, 1, 3]),
    Case("Reverse", X, [2]),
    # MNN reverses only the first of TensorFlow's axes.
    Case("Reverse", X, [1, -1], expected=[X[:, ::-1, :, ::-1]]),
    Case("ReverseSequence", X, [3, 6], table="ReverseSequenceParam", batchDim=0, seqDim=1),
    Case("ReverseSequence", X, np.int32([1, 2, 2, 1]), table="ReverseSequenceParam", batchDim=-2, seqDim=0),
    *(blocks("SpaceToBatchND", ramp(1, 4, 4, 4), [2, 3], [[2, 0], [3, 2]], layout=layout) for layout in LAYOUTS),
    *(blocks("BatchToSpaceND", ramp(6, 4, 3, 2), [2, 3], [[0, 1], [0, 2]], layout=layout) for layout in LAYOUTS),
    Case("SpaceToBatchND", X, [2, 2], [[2, 0], [2, 2]], layout="NC4HW4"),
    *(
        Case(kind, ramp(2, 8, 4, 12), table="DepthSpaceParam", blockSize=2, mode=mode, layout=layout)
        for kind in ("SpaceToDepth", "DepthToSpace")
        for mode in ("DCR", "CRD")
        for layout in ("NHWC", "NC4HW4")
    ),
]


@pytest.mark.parametrize("open_dims", [False, True])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mnn(case, open_dims):
    case.check(open_dims)


@pytest.mark.parametrize(
    ("kind", "operator"), [("SpaceToBatchND", "SPACE_TO_BATCH_ND"), ("BatchToSpaceND", "BATCH_TO_SPACE_ND")]
)
@pytest.mark.parametrize(
    ("shape", "block", "margins"), [((6, 4, 4, 2), [2, 3], [[1, 1], [0, 2]]), ((2, 3, 4), [2], [[1, 0]])]
)
def test_moves_blocks_as_tflite_does(kind, operator, shape, block, margins):
    # MNN 3.6.1 starts the columns at the rows' margin, and needs 4 axes.
    x = ramp(*shape)
    expected = Oracle(bytes(single(operator, x, block, margins))).run([x])
    Case(kind, x, block, margins, layout="NHWC", expected=expected).check()


def test_splits_into_more_parts_than_a_shape_has_entries():
    Case("Slice", ramp(140), [1] * 69 + [-1], table="Slice", sourceType="TORCH", outputs=70).check()


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        (Case("Permute", X, table="Permute", dims=[0, 1, 1, 2]), "not an order"),
        (Case("Transpose", X, [0, 1]), "not an order"),
        (Case("Concat", X, ramp(2, 6, 4), table="Axis", axis=1), "can't join"),
        (Case("Unpack", X, table="Axis", outputs=3), "can't squeeze"),
        (split(3, slicePoints=[4, 2]), "part 1 doesn't fit"),
        (split(3, slicePoints=[2]), "at most 2 outputs"),
        (split(2, slicePoints=[4, 4], sourceType="ONNX"), "part 1 doesn't fit"),
        (split(3, slicePoints=[4, 2], sourceType="ONNX"), "expected 3 sizes"),
        (split(2, slicePoints=[0], sourceType="TENSORFLOW"), "positive"),
        (Case("SliceTf", X, [0, 4, 0, 0], [1, 3, 1, 1]), "doesn't fit"),
        (strided([0], [1], [0]), "step is 0"),
        (strided([0], [1], fromType=2), "no form number 2"),
        (strided([0], [1], fromType=1, endMask=1), "both masks"),
        (Case("Crop", X, X, table="Crop", offset=[1]), "doesn't fit"),
        (Case("Crop", X, X, table="Crop", offset=[0, 0, 0]), "1 or 2 offsets"),
        (Case("Padding", X, [1, 1]), "expected 8 margins"),
        (Case("SpaceToBatchND", X, table="SpaceBatch"), "no block shape"),
        (blocks("SpaceToBatchND", X, [0, 2], [[0, 0], [0, 0]]), "don't suit"),
        (blocks("BatchToSpaceND", X, [2, 1], [[0, 0]]), "can't reshape"),
        (Case("DepthToSpace", X, table="DepthSpaceParam"), "block size is 0"),
    ],
    ids=str,
)
def test_refuses(case, complaint):
    case.check_refusal(complaint)
