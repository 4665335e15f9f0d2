import numpy as np
import pytest

import tercel
from support.mnn_cases import Case, ramp
from support.mnn_models import Net

X = ramp(2, 6, 3, 4)
ONES = ramp(1, 3, 1, 2)
PACKED = {"layout": "NC4HW4"}

CASES = [
    *(Case("Shape", X, layout=layout, plain=plain) for layout in ("NHWC", "NC4HW4") for plain in ("NCHW", "NHWC")),
    Case("Shape", X, table="ShapeParam", hasStart=True, start=-3, end=2),
    Case("Shape", X, table="ShapeParam", start=1, hasEnd=True, end=-1),
    Case("Shape", X, table="ShapeParam", hasStart=True, start=1, hasEnd=True, end=9, plain="NHWC", **PACKED),
    Case("Rank", X),
    Case("Size", X),
    Case("Reshape", X, table="Reshape", dims=[0, -1, 2]),
    Case("Reshape", X, table="Reshape", dims=[0, -1, 1, 1], **PACKED),
    Case("Reshape", X, table="Reshape", dims=[0, 2, -1, 0], dimType="NHWC", **PACKED),
    Case("Reshape", X, table="Reshape", dims=[0, 0, 0, 2, -1], dimType="NHWC", layout="NHWC"),
    Case("Reshape", X, [0, 3, -1], table="Reshape"),
    Case("Reshape", X, [2, 9, -1, 4], table="Reshape", dimType="NHWC", plain="NHWC", **PACKED),
    Case("Reshape", X, np.int32([8, -1]), table="Reshape"),
    *(Case("Flatten", X, table="Flatten", axis=axis) for axis in (0, 1, -1, 4)),
    Case("Flatten", X, table="Flatten", axis=1, endAxis=-1, **PACKED),
    # MNN puts the sizes after the last axis in the wrong places.
    Case("Flatten", X, table="Flatten", axis=1, endAxis=2, expected=[X.reshape(2, 18, 4)]),
    Case("Squeeze", ONES, table="SqueezeParam", squeezeDims=[-2]),
    Case("Squeeze", ONES, [0, 2], table="SqueezeParam"),
    Case("Squeeze", ONES, np.int32([2]), table="SqueezeParam"),
    Case("Unsqueeze", X, table="SqueezeParam", squeezeDims=[-1, 1]),
    Case("Unsqueeze", X, [2], table="SqueezeParam", **PACKED),
    Case("ExpandDims", X, table="ExpandDims", axis=-1),
    Case("ExpandDims", X, 1, table="ExpandDims", axis=3),
    Case("BroadcastTo", ONES, [4, 2, 1, 5, 1]),
    Case("BroadcastTo", ramp(3), [3, 2, 3], table="Axis", axis=1),
    Case("Fill", [2, 3], 1.5),
    Case("Fill", np.int32([3, 1, 2]), [7]),
    Case("ZerosLike", X),
    Case("Range", np.int32([9]), -2, -3),
    Case("Range", np.float32([0.5]), 3.0, 0.75),
    *(Case("LinSpace", np.float32([-1]), 2.5, count) for count in (1, 2, 7)),
    Case("EyeLike", ramp(3, 4)),
    Case("EyeLike", ramp(2, 4, 3, dtype=np.int32), [-1]),
    *(Case("MatrixBandPart", ramp(2, 4, 5), *band) for band in [(1, 2), (-1, 0), (0, -1)]),
    Case("OneHot", np.int32([[0, 2, -1], [3, 1, 7]]), 4, 5.0, -1.0, table="OneHotParam"),
    Case("OneHot", np.int32([[0, 2, 1]]), [3], [1], [0], table="OneHotParam", axis=1, dType="DT_INT32"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_mnn_on_open_dimensions(case):
    case.check(open_dims=case.kind not in ("Range", "LinSpace"))


def test_squeeze_without_axes_drops_all_ones():
    Case("Squeeze", ONES, table="SqueezeParam").check()


def test_a_zero_in_a_shape_from_tensorflow_is_a_size():
    case = Case("Reshape", ramp(3, 0), [0, 5], table="Reshape", plain="NHWC", expected=[ramp(0, 5)])
    case.check()


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        (Case("Reshape", X, table="Reshape", dims=[5, -1]), "can't reshape"),
        (Case("Reshape", X, table="Reshape", dims=[1] * 40), "dimensions"),
        (Case("Reshape", X), "no parameters"),
        (Case("Flatten", X, table="Flatten", axis=3, endAxis=1), "lies before"),
        (Case("Squeeze", X, table="SqueezeParam", squeezeDims=[1]), "can't squeeze"),
        (Case("ExpandDims", X, [1, 2]), "one axis"),
        (Case("LinSpace", 0.0, 1.0, 0), "at least 1"),
        (Case("OneHot", [1], -2, 1, 0), "negative"),
    ],
    ids=str,
)
def test_refuses(case, complaint):
    case.check_refusal(complaint)


@pytest.mark.parametrize("scatters_into_shape", [False, True])
@pytest.mark.parametrize("dims", [[2, 6, 3, 4], [-1, 6, -1, 4]])
def test_follows_the_bounds_that_older_converters_compute_for_a_slice(dims, scatters_into_shape):
    net = Net()
    x = net.input(X, dims=dims)

    def ints(values):
        return net.constant(np.int32(values))

    def spread(value, *rest):
        return net.op("ScatterNd", [ints([[1]]), ints([value]), rank, *rest])

    rank = net.op("Unsqueeze", [net.op("Rank", [x])], "SqueezeParam", squeezeDims=[0])
    shape = net.op("Shape", [x])
    ends = spread(5, shape) if scatters_into_shape else net.op("Select", [spread(1), spread(5), shape])
    y = net.op("StridedSlice", [x, spread(2), ends, net.op("Fill", [rank, ints(1)])], "StridedSliceParam")
    net.check(y)
    assert list(tercel.load(net.build(y)).outputs[0].shape)[1::2] == [3, 4]
