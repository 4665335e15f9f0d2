"""MediaPipe's pooling with places and its inverse, against loops that follow its CPU kernels."""

import struct

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.tflite_models import fed, floats, integers, single

F32 = np.float32
SAME, VALID = 1, 2
WINDOWS = [((2, 2), (2, 2)), ((3, 2), (2, 1)), ((2, 3), (3, 3)), ((3, 3), (1, 2))]


def options(padding, taps, strides, activation=0):
    return list(struct.pack("<10i", padding, *strides[::-1], *taps[::-1], activation, 0, 0, 0, 0))


def overhang(counts, taps, strides, sizes):
    return np.maximum((np.array(counts) - 1) * strides + taps - np.array(sizes), 0) // 2


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize(("taps", "strides"), WINDOWS)
def test_pooling(padding, taps, strides):
    x = integers(2, 7, 6, 3, low=-4, high=2).astype(F32)
    size = np.array(x.shape[1:3])
    counts = (size + strides - (1 if padding == SAME else np.array(taps))) // strides
    best, places = np.full((2, *counts, 3), -np.inf, F32), np.zeros((2, *counts, 3), F32)
    for n, row, column, channel in np.ndindex(best.shape):
        for place, tap in enumerate(np.ndindex(taps)):
            at = np.array([row, column]) * strides + tap - overhang(counts, taps, strides, size)
            if all(at >= 0) and all(at < size) and x[n, *at, channel] > best[n, row, column, channel]:
                best[n, row, column, channel], places[n, row, column, channel] = x[n, *at, channel], place + 0.1
    stored = options(padding, taps, strides, activation=1)
    model = single("MaxPoolingWithArgmax2D", fed(x, open_axes=[0, 1]), out=[F32, F32], custom_options=stored)
    check_model(bytes(model), [x], [np.maximum(best, 0), places])


@pytest.mark.parametrize(("taps", "strides"), WINDOWS)
def test_unpooling(taps, strides):
    x = floats(2, 4, 3, 2)
    places = (integers(*x.shape, low=0, high=np.prod(taps) - 1) + 0.1).astype(F32)
    size = np.multiply(x.shape[1:3], taps)
    y = np.zeros((2, *size, 2), F32)
    for n, row, column, channel in np.ndindex(x.shape):
        tap = divmod(int(places[n, row, column, channel]), taps[1])
        at = np.array([row, column]) * strides + tap - overhang(x.shape[1:3], taps, strides, size)
        if all(at >= 0) and all(at < size):
            y[n, *at, channel] = x[n, row, column, channel]
    check_model(
        bytes(single("MaxUnpooling2D", x, places, custom_options=options(SAME, taps, strides))), [x, places], [y]
    )


@pytest.mark.parametrize(
    ("place", "stored", "complaint"),
    [
        (4, options(SAME, (2, 2), (2, 2)), "outside the window"),
        (-1, options(SAME, (2, 2), (2, 2)), "negative"),
        (0, options(SAME, (2, 0), (2, 2)), "window"),
        (0, [1, 0, 0, 0], "bytes of options"),
    ],
)
def test_bad_operands(place, stored, complaint):
    model = single("MaxUnpooling2D", floats(1, 1, 1, 1), np.full((1, 1, 1, 1), place, F32), custom_options=stored)
    with pytest.raises(tercel.Error, match=f"MaxUnpooling2D #0.*{complaint}"):
        tercel.Session(tercel.load(bytes(model))).run(model.samples)
