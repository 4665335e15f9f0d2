"""Transforms, sums of products and special functions, against NumPy and ONNX Runtime."""

import numpy as np
import pytest

import tercel
from support.onnx_models import check_node, check_node_gives, random, single_node


def parts(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 15, 400, 1021])
def test_dft_of_any_length(length):
    x = random(2, 300, 2, 2, dtype=np.float64)
    z = x[..., 0] + 1j * x[..., 1]
    for expected, signal, attributes in [
        (parts(np.fft.fft(z, length, 1)), x, {}),
        (parts(np.fft.ifft(z, length, 1)), x, {"inverse": 1}),
        (parts(np.fft.rfft(z.real, length, 1)), x[..., :1].copy(), {"onesided": 1}),
        (np.fft.irfft(z, length, 1)[..., None], x, {"inverse": 1, "onesided": 1}),
    ]:
        check_node_gives([expected], "DFT", signal, np.array(length), np.array(-3), tolerance=1e-13, **attributes)


@pytest.mark.parametrize("opset", [17, 20])
def test_the_default_axis_of_dft_depends_on_the_opset(opset):
    check_node("DFT", random(2, 4, 8, 1), opset=opset)


def test_stft():
    check_node("STFT", random(2, 50, 1), np.array(7), random(16))
    check_node("STFT", random(2, 50, 1), np.array(3), None, np.array(8), onesided=0)


@pytest.mark.parametrize("name", ["Hann", "Hamming", "Blackman"])
def test_windows(name):
    check_node(name + "Window", np.array(37), periodic=0)


@pytest.mark.parametrize(("filters", "length", "low"), [(80, 400, 0), (40, 512, 20), (30, 33, 125)])
def test_mel_weights(filters, length, low):
    edges = np.array(low, np.float32), np.array(7600, np.float32)
    check_node("MelWeightMatrix", np.array(filters), np.array(length), np.array(16000), *edges)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("abc,cbd->da", [(2, 3, 4), (4, 3, 5)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("ij,ik,il->jkl", [(2, 3), (2, 4), (2, 5)]),
        ("...ij, ...jk -> k...i", [(2, 1, 3, 4), (5, 4, 2)]),
        ("b...A", [(2, 3, 4)]),
        ("ijii->ji", [(3, 2, 3, 3)]),
        ("iij,jk->", [(3, 3, 2), (2, 4)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        ("ij,jk", [(2, 0), (0, 4)]),
        ("i,j,", [(2,), (3,), ()]),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_einsum(equation, shapes, dtype):
    operands = [random(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]
    check_node_gives([np.einsum(equation, *operands)], "Einsum", *operands, equation=equation)


def test_determinants():
    singular, swapped = np.ones((3, 3)), np.eye(3)[[1, 0, 2]]
    for x in (random(2, 3, 7, 7), np.array([singular, swapped]), np.zeros((2, 0, 0))):
        check_node_gives([np.linalg.det(x)], "Det", x)


@pytest.mark.parametrize("name", ["Expm1", "Log1p"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_small_arguments_keep_their_precision(name, dtype):
    sizes = [0, np.finfo(dtype).smallest_subnormal, *np.logspace(-30, 3, 100), np.inf, np.nan]
    x = np.array([sizes, np.negative(sizes)], dtype)
    model, feeds = single_node(name, x, opset=29)
    with np.errstate(all="ignore"):
        expected = getattr(np, name.lower())(x)
    actual = tercel.Session(tercel.load(model.SerializeToString())).run(feeds)["y0"]
    np.testing.assert_allclose(actual, expected, rtol=4 * np.finfo(dtype).eps)
