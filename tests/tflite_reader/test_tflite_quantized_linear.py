"""Convolutions and matrix products on integers, bit for bit, and on floats with quantized weights."""

import numpy as np
import pytest

from support.tflite_models import check, const, fed, floats, integers, pack_int4, result, single

ACTIVATIONS = ["NONE", "RELU", "RELU6", "RELU_N1_TO_1"]
SEEDS = range(12)

# The types of the input, the weights and the bias, and whether each channel has a scale.
SCHEMES = {
    "uint8": (np.uint8, np.uint8, np.int32, False),
    "int8": (np.int8, np.int8, np.int32, False),
    "int8 per channel": (np.int8, np.int8, np.int32, True),
    "int4": (np.int8, "INT4", np.int32, False),
    "int4 per channel": (np.int8, "INT4", np.int32, True),
    "int16": (np.int16, np.int8, np.int64, False),
    "int16 per channel": (np.int16, np.int8, np.int64, True),
    "int16, int32 bias": (np.int16, np.int8, np.int32, False),
    "int16 per channel, int32 bias": (np.int16, np.int8, np.int32, True),
}


class Draw:
    """Random sizes and options, and operands for them."""

    def __init__(self, seed):
        self.seed = seed
        self.random = np.random.default_rng(seed)
        self.activation = ACTIVATIONS[seed % 4]

    def sizes(self, count, most):
        return [int(size) for size in self.random.integers(1, most, count, endpoint=True)]

    def elements(self, dtype, shape):
        """Every third model has only the extremes."""
        low, high = (-8, 7) if dtype == "INT4" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if self.seed % 3 == 2:
            return self.random.choice([low, high], shape)
        return self.random.integers(low, high, shape, endpoint=True)

    def zero_point(self, dtype):
        if dtype == np.int16:
            return 0
        limits = np.iinfo(dtype)
        return int(self.random.choice([limits.min, limits.max, *self.random.integers(limits.min, limits.max, 3)]))

    def weights(self, dtype, shape, axis, per_channel, zero_point=0):
        scale = np.float32(self.random.uniform(0.002, 0.02, shape[axis] if per_channel else 1))
        fields = {"scale": scale, "zero_point": zero_point, "quantized_axis": axis}
        elements = self.elements(dtype, shape)
        return pack_int4(elements, **fields) if dtype == "INT4" else const(elements.astype(dtype), **fields)

    def window(self):
        padding = str(self.random.choice(["SAME", "VALID"]))
        return {"strides": self.sizes(2, 3), "padding": padding, "activation": self.activation}

    def conv_2d(self):
        batch, groups, depth, filters = self.sizes(4, 3)
        image = [size + 6 for size in self.sizes(2, 5)]
        options = self.window() | {"dilations": self.sizes(2, 2)}
        return (batch, *image, groups * depth), (groups * filters, *self.sizes(2, 4), depth), 0, options

    def depthwise_conv_2d(self):
        batch, multiplier = self.sizes(2, 3)
        [channels] = self.sizes(1, 19)
        image = [size + 6 for size in self.sizes(2, 5)]
        options = self.window() | {"dilations": self.sizes(2, 2), "depth_multiplier": multiplier}
        return (batch, *image, channels), (1, *self.sizes(2, 4), channels * multiplier), 3, options

    def fully_connected(self):
        depth, channels = self.sizes(2, 40)
        options = {"activation": self.activation, "keep_num_dims": self.seed % 2 == 0}
        return (*self.sizes(2, 3), depth), (channels, depth), 0, options

    def transpose_conv(self):
        batch, height, width, depth, filters = self.sizes(5, 5)
        return (batch, height, width, depth), (filters, *self.sizes(2, 4), depth), 0, self.window()

    def batch_matmul(self):
        rows, depth, columns = self.sizes(3, 20)
        adj_x, adj_y = self.seed % 2 == 1, self.seed % 4 >= 2
        x = (2, 1, depth, rows) if adj_x else (2, 1, rows, depth)
        return x, (3, columns, depth) if adj_y else (3, depth, columns), 2 - adj_y, {"adj_x": adj_x, "adj_y": adj_y}


def product(operator, x, weights, bias, out, options):
    if operator == "BATCH_MATMUL":
        return single(operator, x, weights, out=out, **options)
    if operator != "TRANSPOSE_CONV":
        return single(operator, x, weights, bias, out=out, **options)
    sizes = np.multiply(x.shape[1:3], options["strides"])
    if options["padding"] == "VALID":
        sizes += np.subtract(weights.shape[1:3], options["strides"])
    shape = [x.shape[0], *map(int, sizes), weights.shape[0]]
    return single(operator, shape, weights, x, *([bias] if bias else []), out=out, **options)


def quantized_model(operator, scheme, seed, with_bias=True, declare_sums=True):
    x_type, weights_type, bias_type, per_channel = SCHEMES[scheme]
    draw = Draw(seed)
    x_shape, weights_shape, axis, options = getattr(draw, operator.lower())()
    x_scale = np.float32(draw.random.uniform(1, 4) / np.iinfo(x_type).max)
    x = fed(draw.elements(x_type, x_shape).astype(x_type), scale=x_scale, zero_point=draw.zero_point(x_type))
    has_zero = scheme == "uint8" or (scheme == "int8" and operator in ("FULLY_CONNECTED", "BATCH_MATMUL"))
    weights = draw.weights(weights_type, weights_shape, axis, per_channel, draw.zero_point(x_type) if has_zero else 0)
    bias = const(
        draw.random.integers(-9000, 9000, weights_shape[axis]).astype(bias_type), scale=x_scale * weights.scale
    )
    # Most results then lie inside the type's range, and some outside.
    spread = np.sqrt(np.prod(weights_shape) / weights_shape[axis]) * (0.1 if weights_type == "INT4" else 1)
    out = result(x_type, scale=x_scale * spread * draw.random.uniform(0.5, 3), zero_point=draw.zero_point(x_type))
    if "int32" in scheme and declare_sums:
        options["quantized_bias_type"] = "INT32"
    return product(operator, x, weights, bias if with_bias else None, out, options)


def pairs(schemes_of):
    return [(operator, scheme) for operator, schemes in schemes_of.items() for scheme in schemes]


@pytest.mark.parametrize(
    ("operator", "scheme"),
    pairs(
        {
            "CONV_2D": SCHEMES,
            "DEPTHWISE_CONV_2D": [scheme for scheme in SCHEMES if "int32" not in scheme],
            "FULLY_CONNECTED": SCHEMES,
            "TRANSPOSE_CONV": [scheme for scheme in SCHEMES if "int4" not in scheme],
            "BATCH_MATMUL": ["int8"],
        }
    ),
)
def test_quantized(operator, scheme):
    for seed in SEEDS:
        quantized_model(operator, scheme, seed).check()


@pytest.mark.parametrize("operator", ["FULLY_CONNECTED", "TRANSPOSE_CONV"])
@pytest.mark.parametrize("scheme", ["uint8", "int8 per channel", "int16", "int16 per channel", "int16, int32 bias"])
def test_without_bias(operator, scheme):
    for seed in SEEDS[:4]:
        quantized_model(operator, scheme, seed, with_bias=False).check()


@pytest.mark.parametrize("operator", ["CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"])
def test_int32_bias_that_the_options_dont_declare(operator):
    """TFLite would read it as int64, past its end."""
    arguments = (operator, "int16 per channel, int32 bias", 0)
    quantized_model(*arguments, declare_sums=False).check_like(quantized_model(*arguments))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
@pytest.mark.parametrize("multiplier", [1e-30, 3e-10, 2**-8, 0.5, 0.99999994, 1, 1.7, 37.3])
def test_multipliers(dtype, multiplier):
    """Small factors keep the results of large multipliers in range, and make many ties."""
    zero = 100 if dtype == np.uint8 else 0
    x = fed(integers(1, 9, 9, 2, low=zero - 5, high=zero + 5, dtype=dtype), scale=1, zero_point=zero)
    elements = integers(8, 1, 1, 2, low=zero - 2, high=zero + 2, dtype=np.uint8 if zero else np.int8)
    bias = const(integers(8, dtype=np.int64 if dtype == np.int16 else np.int32), scale=multiplier)
    check("CONV_2D", x, const(elements, scale=multiplier, zero_point=zero), bias)


@pytest.mark.parametrize("operator", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_precision_of_the_multiplier(operator, dtype):
    """With these scales, a product in float32 puts the sums on a tie, and one in float64 just below it."""
    x_scale, scale = np.float32(1 + 2**-13), np.float32(1 - 2**-13)
    sums = (np.arange(100) << 24) + (1 << 23)
    shape = {"DEPTHWISE_CONV_2D": (1, 1, 1, 100), "FULLY_CONNECTED": (100, 1)}.get(operator, (100, 1, 1, 1))
    x, weights = fed(np.zeros((1, 1, 1, 1), dtype), scale=x_scale), const(np.ones(shape, dtype), scale=scale)
    options = {"strides": (1, 1), "padding": "SAME"} if operator == "TRANSPOSE_CONV" else {}
    product(operator, x, weights, const(np.int32(sums), scale=1), result(dtype, scale=2**24), options).check()


def test_precision_of_batch_matmul():
    """The same, where the sum is 2.5 * 2^24."""
    x = fed(np.zeros((1, 2560), np.int8), scale=1 + 2**-13, zero_point=-128)
    y = fed(np.zeros((2560, 1), np.int8), scale=1 - 2**-13, zero_point=-128)
    check("BATCH_MATMUL", x, y, out=result(np.int8, scale=2**24))


def test_batch_matmul_of_int16():
    x, y = (fed(integers(2, 9, 9, low=-32768, high=32767, dtype=np.int16, seed=i), scale=1e-4) for i in range(2))
    check("BATCH_MATMUL", x, y, out=result(np.int16, scale=1.3e-3))


def test_batch_matmul_gives_its_sums():
    x, y = (fed(integers(2, 9, 9, low=-128, high=127, dtype=np.int8, seed=i), scale=1) for i in range(2))
    check("BATCH_MATMUL", x, y, out=result(np.int32, scale=1))


@pytest.mark.parametrize("shuffled", [False, True])
def test_fully_connected_from_uint8_to_int16(shuffled):
    x = fed(integers(4, 32, low=0, high=255, dtype=np.uint8), scale=2**-7, zero_point=128)
    weights = const(integers(8, 32, low=1, high=255, dtype=np.uint8), scale=0.011, zero_point=128)
    operands = (x, weights, const(integers(8), scale=0.011 * 2**-7))
    out = result(np.int16, scale=2**-12)
    if shuffled:
        workspace = result(np.uint8, shape=(4, 32))
        model = single("FULLY_CONNECTED", *operands, out=[out, workspace], weights_format="SHUFFLED4x16INT8")
        model.outputs = [out]
        model.check()
    else:
        check("FULLY_CONNECTED", *operands, out=out)


def hybrid_model(operator, weights_type, per_channel, seed, **extra):
    draw = Draw(seed)
    x_shape, weights_shape, axis, options = getattr(draw, operator.lower())()
    if operator == "CONV_2D" and not per_channel:
        # With groups, TFLite reads a scale for each channel, whether or not there is one.
        x_shape = (*x_shape[:3], weights_shape[3])
    # Each image or row has a range of its own: some on one side of 0, and some with nothing but 0.
    x = floats(*x_shape, low=[-2, 0.5, -3][seed % 3], high=[2, 3, -1][seed % 3], seed=seed)
    x *= np.float32([1, 0, 7, 0.1, 1][: x_shape[0]]).reshape(-1, *[1] * (x.ndim - 1))
    x = np.clip(x, -1, 1) if seed % 6 == 0 else x
    weights = draw.weights(weights_type, weights_shape, axis, per_channel)
    if weights_type != "INT4":
        # Converters never write -128, and TFLite's hybrid kernels for x86 get its sign wrong.
        weights.data = np.maximum(weights.data.view(np.int8), -127)
    return product(operator, fed(x), weights, const(floats(weights_shape[axis])), np.float32, options | extra)


@pytest.mark.parametrize(
    ("operator", "weights_type", "per_channel"),
    [
        ("CONV_2D", np.int8, False),
        ("CONV_2D", np.uint8, False),
        ("CONV_2D", np.int8, True),
        ("CONV_2D", "INT4", True),
        ("DEPTHWISE_CONV_2D", np.int8, True),
        ("TRANSPOSE_CONV", np.int8, True),
    ],
)
def test_hybrid_convolutions(operator, weights_type, per_channel):
    for seed in SEEDS:
        hybrid_model(operator, weights_type, per_channel, seed).check()


@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize(
    ("operator", "weights_type", "per_channel"),
    [
        ("FULLY_CONNECTED", np.int8, False),
        ("FULLY_CONNECTED", np.uint8, False),
        ("FULLY_CONNECTED", np.int8, True),
        ("FULLY_CONNECTED", "INT4", False),
        ("BATCH_MATMUL", np.int8, False),
    ],
)
def test_hybrid_matrix_products(operator, weights_type, per_channel, asymmetric):
    for seed in SEEDS:
        hybrid_model(operator, weights_type, per_channel, seed, asymmetric_quantize_inputs=asymmetric).check()


@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, "INT4"])
def test_hybrid_embedding_lookup(dtype, per_row):
    check("EMBEDDING_LOOKUP", np.int32([4, 0, 4, 2]), Draw(0).weights(dtype, (5, 3, 2), 0, per_row), out=np.float32)
