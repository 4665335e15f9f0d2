"""The operators that a compiled model runs as plain C++."""

import numpy as np
from onnx import helper, parser

from support.compiled import check_compiled, command
from support.detectors import add_detection
from support.mnn_models import Net
from support.onnx_models import Network, random
from support.tflite_models import Model, const, fed, floats, integers


def test_detection(build_dir, tmp_path):
    model = Model()
    anchors = np.hstack([floats(300, 2, low=0, high=1), floats(300, 2, low=0.2, high=0.6)])
    reals = model.input(floats(1, 300, 6)), model.input(floats(1, 300, 21, low=0, high=1)), const(anchors)
    quantized = (
        fed(integers(1, 300, 4, low=-128, high=127, dtype=np.int8), scale=0.02, zero_point=12),
        fed(integers(1, 300, 20, low=0, high=255, dtype=np.uint8), scale=1 / 256, zero_point=2),
        const(integers(300, 4, low=40, high=255, dtype=np.uint8), scale=0.004, zero_point=5),
    )
    for operands in (reals, quantized):
        add_detection(model, *operands, num_classes=20, max_classes_per_detection=3, x_scale=7.0, w_scale=3.0)
        add_detection(model, *operands, num_classes=20, use_regular_nms=True, detections_per_class=1)
        add_detection(model, *operands, num_classes=20, max_detections=400, nms_score_threshold=0.97)
    check_compiled(build_dir, tmp_path, bytes(model), model.samples, tolerance=0)


def test_sorting_scattering_and_algebra(build_dir, tmp_path):
    net, outputs = Network(), []
    awkward = random(3, 9, 2)
    awkward[0, :4, 0] = np.nan, np.inf, -np.inf, np.nan
    for values in (awkward, random(3, 9, 2, dtype=np.float16), random(3, 9, 2, dtype=np.int8)):
        x = net.input(values)
        for largest in (0, 1):
            outputs.append(net.add("TopK", x, np.array([4]), axis=1, largest=largest))
            outputs.append(outputs[-1] + "_indices")
            net.nodes[-1].output.append(outputs[-1])
        indices, updates = net.input(np.array([[2, -1], [0, 1], [0, 2], [2, 8]])), net.input(values[1, :4])
        for reduction in ("none", "add", "mul", "min", "max"):
            outputs.append(net.add("ScatterND", x, indices, updates, reduction=reduction))
    for dtype in (np.float32, np.float64):
        outputs.append(net.add("Det", net.input(random(2, 5, 5, dtype=dtype))))
        for length, inverse in ((16, 0), (11, 1)):
            outputs.append(net.add("DFT", net.input(random(3, length, 2, dtype=dtype)), inverse=inverse))
    outputs += [net.add(kind, shape=[3, 5], seed=4.0) for kind in ("RandomUniform", "RandomNormal")]
    check_compiled(build_dir, tmp_path, net.model(*outputs).SerializeToString(), net.feeds.values())


def test_regions_and_complaints(build_dir, tmp_path):
    model = parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
    g (float[2, 3, 9, 8] x, float[2, 4] boxes, int64[2] images, int64[1, 1] at) => (float a, float b, float c) {
        a = RoiAlign <output_height = 2, output_width = 3, spatial_scale = 0.5> (x, boxes, images)
        b = RoiAlign <mode = "max", sampling_ratio = 3, coordinate_transformation_mode = "output_half_pixel">
            (x, boxes, images)
        update = Constant <value = float[1, 4] {1, 2, 3, 4}> ()
        c = ScatterND(boxes, at, update)
    }""")
    for output in model.graph.output:
        output.CopyFrom(helper.make_empty_tensor_value_info(output.name))
    good = {"x": random(2, 3, 9, 8), "boxes": np.float32([[1, 2, 7, 6], [-3, 0.5, 12, 9]])}
    good |= {"images": np.array([1, 0]), "at": np.array([[1]])}
    compiled = check_compiled(build_dir, tmp_path, model.SerializeToString(), good.values())

    for bad, complaint in (
        ({"images": np.array([0, 2])}, "the image index 2 is out of range for a batch of 2"),
        ({"boxes": np.float32([[0, 0, 1, np.inf]] * 2)}, "a box from 0 to inf is out of range"),
        ({"at": np.array([[-(2**62) - 1]])}, f"the index {-(2**62) - 1} is out of range for a size of 2"),
    ):
        np.savez(tmp_path / "bad.npz", **good | bad)
        done = command(build_dir, "run", compiled, tmp_path / "bad.npz")
        assert (done.returncode, complaint in done.stderr) == (1, True), done.stderr


def test_integers_that_span_a_range(build_dir, tmp_path):
    net, outputs = Net(), []

    def ends(*values):
        return [net.input(np.array(value, np.float32), "NHWC") for value in values]

    x, span = net.input(floats(200, low=-3, high=4), "NHWC"), ends(-1.3, 2.9)
    for dtype, rounding in (("DT_QUINT8", "HALF_AWAY_FROM_ZERO"), ("DT_QINT8", "HALF_TO_EVEN")):
        for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
            y = net.op("QuantizeV2", [x, *span], "QuantizeV2", outputs=3, type=dtype, mode=mode, roundMode=rounding)
            outputs += [*y, net.op("Dequantize", y, "Dequantize", mode=mode, type=dtype)]
    a = net.input(integers(4, 4, low=0, high=255, dtype=np.uint8), "NHWC")
    sums = net.op("RasterAndInterpolate", [a, a, *span, *span], "QuantizedMatMul", outputs=3)
    outputs += [*sums, *net.op("Requantize", [*sums, *ends(-9, 17)], "Requantize", outputs=3)]
    outputs += net.op("QuantizedAdd", [a, a, *span, *ends(-0.7, 3.1)], "QuantizedAdd", outputs=3)
    check_compiled(build_dir, tmp_path, net.build(*outputs), net.inputs.values(), tolerance=0)
