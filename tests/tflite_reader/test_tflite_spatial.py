"""Pooling and resizing."""

import numpy as np
import pytest

from support.tflite_models import check, fed, floats, integers

each_pool = pytest.mark.parametrize("operator", ["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"])
each_resize = pytest.mark.parametrize("operator", ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"])
each_grid = pytest.mark.parametrize("grid", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)


@each_pool
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(
    ("taps", "strides"),
    [((2, 2), (2, 2)), ((3, 3), (1, 1)), ((3, 3), (2, 2)), ((2, 5), (3, 2)), ((1, 1), (2, 3)), ((9, 8), (1, 1))],
    ids=str,
)
def test_pool(operator, padding, taps, strides):
    check(operator, floats(2, 9, 8, 11), filter=taps, strides=strides, padding=padding)


@each_pool
def test_padding_is_left_out_of_a_pool(operator):
    check(operator, floats(1, 3, 2, 5, high=-1), filter=(7, 4))


@each_pool
@pytest.mark.parametrize("activation", ["RELU", "RELU_N1_TO_1", "RELU6"])
def test_pool_with_activation(operator, activation):
    check(operator, floats(1, 6, 6, 5, low=-12, high=12), filter=(2, 1), activation=activation)


@each_resize
@each_grid
@pytest.mark.parametrize("size", [(10, 14), (5, 7), (1, 1), (3, 2), (13, 4), (1, 20)], ids=str)
def test_resize(operator, grid, size):
    check(operator, floats(2, 5, 7, 3), size, **grid)


@each_resize
@each_grid
def test_resize_to_a_size_that_is_an_input(operator, grid):
    check(operator, floats(1, 1, 4, 9), fed([3, 7]), **grid)


@each_grid
@pytest.mark.parametrize("size", [2, 3, 6, 7, 14, 26])
def test_nearest_neighbor_breaks_ties_alike(grid, size):
    x = np.arange(size * (size + 1), dtype=np.float32).reshape(1, size, size + 1, 1)
    for new_size in range(1, 48, 2):
        check("RESIZE_NEAREST_NEIGHBOR", x, [new_size, new_size + 1], tolerance=0, **grid)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_nearest_neighbor_of_integers(dtype):
    check("RESIZE_NEAREST_NEIGHBOR", integers(1, 3, 4, 5, dtype=dtype), [7, 3])
