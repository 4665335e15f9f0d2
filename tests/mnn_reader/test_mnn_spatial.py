import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.mnn_models import Net, convert, run_in_mnn
from support.onnx_models import Weight, floats, ints, onnxruntime, random, single_node
from support.tensorflow_oracle import raw_op

IMAGE = random(2, 3, 7, 10)
VOLUME = random(1, 3, 5, 6, 7)


def check(kind, table, *constants, x=IMAGE, layout="NC4HW4", is_open=False, expected=None, **fields):
    net = Net()
    dims = [-1, x.shape[1], *[-1] * (x.ndim - 2)] if is_open else None
    inputs = [net.input(x, layout, dims), *map(net.constant, constants)]
    net.check(net.op(kind, inputs, table, **fields), expected=expected)


def in_onnx_runtime(kind, *operands, **attributes):
    model, feeds = single_node(kind, *operands, **attributes)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def window(taps, strides):
    return {"kernelY": taps[0], "kernelX": taps[1], "strideY": strides[0], "strideX": strides[1]}


POOLS = [
    window((3, 3), (2, 2)),
    window((3, 3), (2, 2)) | {"padY": 1, "padX": 1},
    window((3, 2), (2, 3)) | {"padY": 1, "ceilModel": False},
    window((2, 2), (2, 2)) | {"padY": 1, "padX": 1},  # The last window starts beyond the image.
    window((1, 2), (4, 1)) | {"padX": 2},
    window((3, 3), (2, 2)) | {"padY": 1, "padX": 1, "countType": "EXCLUDE_PADDING"},
    window((3, 3), (1, 2)) | {"pads": [1, 0, 2, 1]},
    window((3, 3), (1, 2)) | {"pads": [1, 2, 2, 0], "countType": "INCLUDE_PADDING"},
    window((4, 3), (2, 2)) | {"padType": "SAME"},
    window((4, 3), (1, 1)) | {"padType": "SAME", "countType": "INCLUDE_PADDING"},
    window((3, 4), (3, 4)) | {"padType": "VALID"},
    {"isGlobal": True},
]


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize("kind", ["MAXPOOL", "AVEPOOL"])
@pytest.mark.parametrize("fields", POOLS, ids=str)
def test_pooling(fields, kind, is_open):
    check("Pooling", "Pool", type=kind, is_open=is_open, **fields)


@pytest.mark.parametrize("kind", ["MAXPOOL", "AVEPOOL"])
@pytest.mark.parametrize(
    "fields",
    [
        window((9, 4), (1, 2)) | {"ceilModel": False},
        window((12, 12), (2, 2)) | {"padY": 1},
        window((3, 3), (2, 2)) | {"layout": "NHWC"},
        window((3, 1), (2, 1)) | {"x": random(2, 3, 9), "padY": 1, "pads": [1, 2]},
    ],
    ids=["too tall", "too large", "NHWC", "one axis"],
)
def test_pooling_of_unusual_images(fields, kind):
    check("Pooling", "Pool", type=kind, **fields)


def test_places_of_maxima():
    """MNN's kernel for these assumes four lanes, and is wrong with AVX2."""
    y, places = in_onnx_runtime("MaxPool", IMAGE, outputs=2, kernel_shape=[3, 2], strides=[2, 2])
    net = Net()
    results = net.op("Pooling", [net.input(IMAGE, "NC4HW4")], "Pool", outputs=2, **window((3, 2), (2, 2)))
    net.check(*results, expected=[y, np.int32(places % 70)])


@pytest.mark.parametrize("kind", ["MAXPOOL", "AVEPOOL"])
@pytest.mark.parametrize(
    ("mode", "pads"), [("CAFFE", [1, 1, 0]), ("CAFFE", [0, 1, 1]), ("SAME", [0] * 3), ("VALID", [0] * 3)]
)
def test_pooling_3d(mode, pads, kind):
    check("Pooling3D", "Pool3D", x=VOLUME, type=kind, padType=mode, kernels=[3, 3, 2], strides=[2, 1, 2], pads=pads)


@pytest.mark.parametrize("kind", ["MAXPOOL", "AVEPOOL"])
@pytest.mark.parametrize("x", [IMAGE[0], IMAGE, VOLUME], ids=np.ndim)
def test_global_pooling_3d(x, kind):
    check("Pooling3D", "Pool3D", x=x, type=kind, isGlobal=True)


BOXES = np.float32([[0, 1, 2, 12, 9], [1, -3, 0.6, 7.3, 20], [1, 4, 4, 4.5, 4.5]])


@pytest.mark.parametrize("kind", ["MAXPOOL", "AVEPOOL"])
@pytest.mark.parametrize("fields", [{}, {"samplingRatio": 2, "aligned": True}], ids=str)
@pytest.mark.parametrize("boxes", [[BOXES], [BOXES[:, 1:], np.int32(BOXES[:, 0])]], ids=len)
def test_roi_align(boxes, fields, kind):
    check("ROIAlign", "RoiParameters", *boxes, pooledHeight=2, pooledWidth=3, spatialScale=0.7, poolType=kind, **fields)


@pytest.mark.parametrize("boxes", [BOXES, BOXES[..., None, None]], ids=np.ndim)
def test_roi_pooling(boxes):
    check("ROIPooling", "RoiParameters", boxes, pooledHeight=2, pooledWidth=4, spatialScale=0.7)


@pytest.mark.parametrize("fields", [{"padMode": "SAME", "strideX": 2}, {"padMode": "VALID", "dilateY": 2}], ids=str)
def test_dilation(fields):
    """MNN pads some images of a batch with zeros, so TensorFlow is the oracle."""
    weights = random(3, 3, 2)
    [y] = raw_op(
        "Dilation2D",
        input=IMAGE.transpose(0, 2, 3, 1),
        filter=weights.transpose(1, 2, 0),
        strides=[1, 1, fields.get("strideX", 1), 1],
        rates=[1, fields.get("dilateY", 1), 1, 1],
        padding=fields["padMode"],
    )
    common = {"kernelY": 3, "kernelX": 2, "outputCount": 3} | fields
    check("Dilation2D", "Convolution2D", common=common, weight=weights.ravel(), expected=[y.transpose(0, 3, 1, 2)])


@pytest.mark.parametrize("pads", [{"padY": 1}, {"pads": [0, 1, 2, 0]}], ids=str)
def test_image_to_columns(pads):
    check("Im2Col", "Convolution2D", layout="NCHW", common=window((3, 2), (2, 1)) | pads)


def test_columns_to_image():
    common = window((3, 2), (2, 1)) | {"padY": 1}
    check("Col2Im", "Convolution2D", np.int32([5, 4]), x=random(2, 12, 9), layout="NCHW", common=common)


COORDINATES = [
    {},
    {"alignCorners": True},
    {"halfPixelCenters": True},
    *[
        {"ctm": name}
        for name in ("AlignCorners", "HalfPixels", "PytorchHalfPixels", "Asymmetric", "TensorflowHalfPixels")
    ],
]


@pytest.mark.parametrize("method", [1, 2, 3, 4], ids=["floor", "linear", "cubic", "nearest"])
@pytest.mark.parametrize("coordinates", COORDINATES, ids=str)
def test_interp(coordinates, method):
    net = Net()
    x = net.input(IMAGE[:1], "NC4HW4")
    targets = [
        ([], {"outputHeight": 12, "outputWidth": 4}),
        ([], {"outputHeight": 1, "outputWidth": 30}),
        ([], {"heightScale": 1.7, "widthScale": 0.65}),
        ([np.int32([14, 40])], {}),
        ([np.int32([1, 3, 21, 15])], {}),
        ([np.float32([1, 1, 2, 3])], {}),
        ([np.float32([1, 1, 1.7, 0.65])], {}),
    ]
    results = [
        net.op("Interp", [x, *map(net.constant, lists)], "Interp", resizeType=method, **fields, **coordinates)
        for lists, fields in targets
    ]
    net.check(*results)


@pytest.mark.parametrize("method", [1, 2, 4])
@pytest.mark.parametrize(
    ("target", "fields"),
    [
        (np.int32([5, 9]), {"layout": "NHWC", "x": IMAGE[:1]}),
        (np.int32([1, 5, 9, 10]), {"layout": "NHWC", "x": IMAGE[:1]}),
        (np.float32([1, 1, 1.5, 2]), {"is_open": True, "x": IMAGE[:1]}),
    ],
    ids=["NHWC", "all of NHWC", "open"],
)
def test_interp_of_unusual_images(target, fields, method):
    check("Interp", "Interp", target, resizeType=method, ctm="HalfPixels", **fields)


@pytest.mark.parametrize("method", [1, 2, 4])
def test_interp_of_one_axis(method):
    # MNN reads a fourth size that a tensor of three axes doesn't have, so it is asked about an image of width 1.
    line, fields = IMAGE[:1, :, 0], {"resizeType": method, "ctm": "HalfPixels"}
    net = Net()
    inputs = [net.input(line[..., None].copy(), "NC4HW4"), net.constant(np.float32([1, 1, 2.5, 1]))]
    result = net.op("Interp", inputs, "Interp", **fields)
    (column,) = run_in_mnn(net.build(result), net.inputs, [net.names[result]])
    check("Interp", "Interp", np.float32([1, 1, 2.5]), x=line, expected=[column[..., 0]], **fields)


@pytest.mark.parametrize("method", [1, 4])
@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("Interp", {"depthScale": 2, "heightScale": 1.5, "widthScale": 0.5}),
        ("Interp", {"outputDepth": 3, "outputHeight": 8, "outputWidth": 9}),
        (
            "Interp3D",
            {"outputDepth": 3, "outputHeight": 8, "outputWidth": 9, "depthScale": 2, "heightScale": 0.7}
            | {"widthScale": 0.6, "depthOffset": 0.4, "heightOffset": -0.2, "widthOffset": 1},
        ),
    ],
)
def test_interp_3d(kind, fields, method):
    check(kind, "Interp", x=VOLUME, resizeType=method, **fields)


def test_resize():
    check("Resize", "Resize", yScale=1.5, xScale=0.75)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("border", ["ZEROS", "CLAMP", "REFLECTION", "CUBE"])
@pytest.mark.parametrize("mode", ["BILINEAR", "NEAREST"])
def test_grid_sample(mode, border, aligned):
    grid = random(2, 4, 5, 2)
    grid[0, 0, 0] = 0  # A tie between two columns.
    check("GridSample", "GridSample", grid, mode=mode, paddingMode=border, alignCorners=aligned)


@pytest.mark.parametrize("mode", ["BILINEAR", "NEAREST"])
def test_grid_sample_3d(mode):
    check("GridSample", "GridSample", random(1, 2, 3, 4, 3) / 2, x=VOLUME, mode=mode)


@pytest.mark.parametrize("size", [(4, 5), (1, 3), (6, 1)])
@pytest.mark.parametrize("method", ["BILINEAR", "NEAREST"])
def test_crop_and_resize(method, size):
    boxes = np.float32([[0, 0, 1, 1], [0.1, 0.2, 0.7, 0.9], [-0.3, 0.5, 0.8, 1.4], [0.9, 0.8, 0.2, 0.1]])
    lists = [boxes, np.int32([0, 1, 1, 0]), np.int32(size)]
    check("CropAndResize", "CropAndResize", *lists, layout="NHWC", method=method, extrapolationValue=2.5)


@pytest.mark.parametrize(
    ("kind", "operands", "attributes"),
    [
        ("MaxPool", [IMAGE], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [0, 0, 1, 1], "ceil_mode": 1}),
        ("AveragePool", [IMAGE], {"kernel_shape": [3, 3], "strides": [1, 1], "pads": [1] * 4, "count_include_pad": 1}),
        ("AveragePool", [IMAGE[0]], {"kernel_shape": [3], "strides": [2], "pads": [1, 1]}),
        ("MaxPool", [VOLUME], {"kernel_shape": [2, 2, 2], "strides": [2, 2, 2], "pads": [0] * 6}),
        ("GlobalAveragePool", [IMAGE], {}),
        ("Resize", [IMAGE[:1], None, floats(1, 1, 2, 2)], {}),
        ("Resize", [IMAGE, None, None, ints(2, 3, 9, 4)], {"mode": "linear"}),
        ("GridSample", [IMAGE, Weight(random(2, 4, 5, 2))], {"padding_mode": "border"}),
    ],
)
def test_converted_from_onnx(kind, operands, attributes):
    source, feeds = single_node(kind, *operands, opset=16, **attributes)
    model = convert(source.SerializeToString(), "ONNX")
    check_model(model, feeds, run_in_mnn(model, feeds, [source.graph.output[0].name]))


@pytest.mark.parametrize(
    ("kind", "table", "fields", "complaint"),
    [
        ("Pooling", "Pool", window((2, 2), (1, -1)), "strides .* are out of range"),
        ("Pooling", "Pool", window((0, 2), (1, 1)), "can't have 0 taps"),
        ("Pooling", "Pool", window((2, 2), (1, 1)) | {"pads": [1] * 3}, "expected two or four pads"),
        ("Pooling3D", "Pool3D", {"kernels": [1, 1]}, "expected 5 axes"),
        ("Interp", "Interp", {"resizeType": 5}, "resize type 5"),
        ("Interp", "Interp", {"resizeType": 2}, "can't resize by a scale of 0"),
        ("Interp", "Interp", {"resizeType": 3, "heightScale": 0, "widthScale": 2}, "a scale is not positive"),
        ("Interp", "Interp", {"resizeType": 2, "ctm": "TensorflowCropAndResize"}, "coordinates of mode 6"),
        ("GridSample", "GridSample", {"backward": True}, "a gradient"),
        ("ROIAlign", "RoiParameters", {"outputGrad": True}, "a gradient"),
    ],
)
def test_refuses_a_malformed_table(kind, table, fields, complaint):
    net = Net()
    y = net.op(kind, [net.input(IMAGE)], table, **fields)
    with pytest.raises(tercel.Error, match=f"{kind}.*{complaint}"):
        tercel.load(net.build(y))


@pytest.mark.parametrize(
    ("field", "second", "complaint"),
    [
        ("type", "AVEPOOL", "pooling of type 9"),
        ("padType", "VALID", "padding mode 9"),
        ("countType", "INCLUDE_PADDING", "count type 9"),
    ],
)
def test_refuses_an_unknown_mode(field, second, complaint):
    """MNN's converter writes only known ones, so the file's byte is found by trying each that holds a 1."""
    net = Net()
    model = net.build(net.op("Pooling", [net.input(IMAGE)], "Pool", **window((2, 2), (2, 2)), **{field: second}))
    complaints = []
    for place in np.flatnonzero(np.frombuffer(model, np.uint8) == 1):
        try:
            tercel.load(model[:place] + b"\x09" + model[place + 1 :])
        except tercel.Error as error:
            complaints.append(str(error))
    assert f"unsupported operators: Pooling with {complaint}" in complaints


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_interp_in_a_static_model(mode):
    source, feeds = single_node("Resize", IMAGE[:1], None, floats(1, 1, 1.5, 2), opset=16, mode=mode)
    source = source.SerializeToString()
    expected = run_in_mnn(convert(source, "ONNX"), feeds, ["y0"])
    check_model(convert(source, "ONNX", "--saveStaticModel"), feeds, expected)
