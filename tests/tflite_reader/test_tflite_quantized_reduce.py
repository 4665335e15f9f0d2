"""Pooling, resizing, reductions and normalisations of quantized tensors, bit for bit."""

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.tflite_models import Model, Oracle, check, fed, result, single
from support.tflite_quantized import I8, I16, U8, Draw, draws

each_type = pytest.mark.parametrize("dtype", [U8, I8, I16])
each_byte = pytest.mark.parametrize("dtype", [U8, I8])
each_grid = pytest.mark.parametrize("grid", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)
AXES = [[1, 2], [0], [-1], [2, 0], [1, 1, -3], [0, 1, 2, 3], []]


@each_type
@pytest.mark.parametrize("operator", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_pool(operator, dtype):
    for draw in draws(dtype, 40):
        size = draw.between(1, 12), draw.between(1, 12)
        check(
            operator,
            draw.input(draw.between(1, 2), *size, draw.pick(1, 3, 16, 37)),
            filter=draw.pick(size, *2 * [(draw.between(1, size[0]), draw.between(1, size[1]))]),
            strides=(draw.between(1, 3), draw.between(1, 3)),
            padding=draw.pick("SAME", "VALID"),
            activation=draw.activation(),
        )


@each_type
@each_grid
@pytest.mark.parametrize("operator", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
def test_resize(operator, grid, dtype):
    for draw in draws(dtype, 30):
        size = draw.between(1, 9), draw.between(1, 9)
        new_size = [draw.pick(n, 2 * n, 16 * n - 15, draw.between(1, 40), draw.between(1, 40)) for n in size]
        x = draw.input(draw.between(1, 2), *size, draw.pick(1, 3, 21, 32))
        check(operator, x, draw.pick(new_size, fed(new_size)), **grid)


def test_resize_stays_inside_where_the_rounded_step_leads_out():
    """TFLite reads beyond the image here."""
    model = single("RESIZE_BILINEAR", fed(I8([[[[7, -9]]]]), scale=1.0), [1, 600])
    check_model(bytes(model), model.samples, [np.tile(model.samples[0], (1, 1, 600, 1))])


@each_byte
@pytest.mark.parametrize("operator", ["ARG_MAX", "ARG_MIN"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_arg_reduce(operator, axis, dtype):
    check(operator, Draw(dtype, 0).input(5, 70, 21), [axis], out=np.int64, output_type="INT64")


@each_type
@pytest.mark.parametrize("operator", ["MEAN", "REDUCE_MAX", "REDUCE_MIN"])
def test_reduce(operator, dtype):
    for draw in draws(dtype, 50):
        x = draw.input(draw.between(1, 3), draw.between(1, 9), draw.between(1, 9), draw.pick(1, 5, 43))
        y = draw.pick(None, draw.result(), draw.result()) if operator == "MEAN" else None
        check(operator, x, draw.pick(*AXES), out=y, keep_dims=draw.pick(False, True))


def test_sum_of_8_bits():
    """TFLite's reference kernel reads int8 as uint8, so both are held against its sum of uint8."""
    for draw in draws(U8, 50):
        x, y = draw.input(3, draw.between(1, 9), 4, draw.pick(1, 5, 43)), draw.result((20, 2000))
        axes, keep_dims = draw.pick(*AXES), draw.pick(False, True)
        file = bytes(single("SUM", x, axes, out=y, keep_dims=keep_dims))
        (expected,) = Oracle(file).run([x.data])
        check_model(file, [x.data], [expected])

        x = fed((x.data ^ 128).view(I8), scale=x.scale, zero_point=x.zero_point - 128)
        y = result(I8, scale=y.scale, zero_point=y.zero_point - 128)
        model = single("SUM", x, axes, out=y, keep_dims=keep_dims)
        check_model(bytes(model), model.samples, [np.asarray(expected ^ 128).view(I8)])


def test_sum_of_int16():
    """TFLite's has one scale and wraps. Tercel's saturates, like every other quantized result."""
    for axes in AXES:
        check("SUM", fed(Draw(I16, 0).values(2, 3, 4, 5) // 128, scale=0.1), axes)
    model = single("SUM", fed(I16([[30000, 30000, 30000], [-7, 1, 2]]), scale=0.1), [1], out=result(I16, scale=0.2))
    check_model(bytes(model), model.samples, [I16([32767, -2])])


@pytest.mark.parametrize("dtype", [I8, I16])
def test_product(dtype):
    for draw in draws(dtype, 30):
        x = draw.input(*(draw.between(1, 3) for _ in range(4)), span=(1, 2))
        check("REDUCE_PROD", x, draw.pick(*AXES[:5]), out=draw.result((0.5, 4)), keep_dims=draw.pick(False, True))


@pytest.mark.parametrize(("operator", "dtype"), [("MEAN", I8), ("SUM", U8), ("REDUCE_PROD", I8)])
def test_the_count_of_elements_may_be_open(operator, dtype):
    draw = Draw(dtype, 1)
    x = fed(draw.values(2, 1, 7), open_axes=[1], scale=0.01, zero_point=3)
    file = bytes(single(operator, x, fed([1]), out=result(dtype, scale=0.043, zero_point=9), keep_dims=True))
    for size, axis in [(3, 1), (5, 1), (5, 0)]:
        inputs = [draw.values(2, size, 7), np.int32([axis])]
        check_model(file, inputs, Oracle(file).run(inputs))


@pytest.mark.parametrize("operator", ["MEAN", "SUM"])
@pytest.mark.parametrize(("shape", "axis"), [((3, 0), 1), ((3, 0), 0), ((), 0)], ids=str)
def test_reduce_of_no_or_one_element(operator, shape, axis):
    check(
        operator, fed(np.full(shape, 9, U8), scale=0.1, zero_point=3), [axis], out=result(U8, scale=0.2, zero_point=1)
    )


def rows(draw):
    """TFLite's sum of exponentials must stay below 512."""
    size = draw.pick(1, 2, 10, 63, 300, 1001)
    return draw.input(draw.pick(1, 3, 40), size, span=(20, 300) if size > 500 else (0.1, 3000))


@pytest.mark.parametrize(("dtype", "to"), [(U8, U8), (I8, I8), (U8, I16), (I8, I16), (I16, I16)])
def test_softmax(dtype, to):
    for draw in draws(dtype, 12 if dtype == I16 else 50):
        y = result(to, scale=2**-15) if to == I16 else result(to, scale=1 / 256, zero_point=np.iinfo(to).min)
        check("SOFTMAX", rows(draw), out=y, beta=draw.pick(1.0, 1.0, 0.7, 2.5))


@pytest.mark.parametrize("size", [600, 5000, 70000])
def test_softmax_of_long_flat_rows(size):
    """TFLite's sum overflows on these."""
    x = fed(np.zeros((1, size), I8), scale=0.1)
    for to, scale in [(I8, 2**-8), (I16, 2**-16)]:
        least = np.iinfo(to).min
        model = single("SOFTMAX", x, out=result(to, scale=scale, zero_point=least), beta=1.0)
        check_model(bytes(model), model.samples, [np.full((1, size), least + round(1 / size / scale), to)])


@each_byte
def test_log_softmax(dtype):
    for draw in draws(dtype, 60):
        check("LOG_SOFTMAX", rows(draw), out=result(dtype, scale=1 / 16, zero_point=draw.limits.max))


@each_byte
def test_l2_normalization(dtype):
    for draw in draws(dtype, 30):
        x = draw.input(99, draw.pick(1, 2, 7, 130))
        x.data[:9] = (x.zero_point + x.data[:9].astype(int) % 2).clip(max=draw.limits.max)
        check("L2_NORMALIZATION", x, out=result(dtype, scale=1 / 128, zero_point=draw.limits.min + 128))


@pytest.mark.parametrize(("operator", "dtype"), [("L2_NORMALIZATION", I8), ("LOG_SOFTMAX", U8), ("SOFTMAX", I16)])
def test_results_whose_scale_is_fixed(operator, dtype):
    with pytest.raises(tercel.Error, match=f"{operator} with a result that lacks the scale"):
        tercel.load(bytes(single(operator, Draw(dtype, 0).input(2, 3), out=result(dtype, scale=0.3))))


@each_type
def test_padding_before_an_average(dtype):
    for draw in draws(dtype, 6):
        model = Model()
        x = model.op("PAD", draw.input(1, 5, 6, 7), [[0, 0], [1, 1], [0, 2], [0, 0]])
        model.op("AVERAGE_POOL_2D", x, filter=(3, 3), padding="VALID")
        model.check()
