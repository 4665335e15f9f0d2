"""complex64 tensors, and the transform that makes them."""

import numpy as np
import pytest

import tercel
from support.compare import check_model
from support.tflite_models import Model, check, const, fed, floats, single

F32, C64 = np.float32, np.complex64


def complexes(*shape):
    return np.asarray(floats(*shape, low=-9, high=9) + 1j * floats(*shape, seed=1), C64)


@pytest.mark.parametrize("lengths", [[4, 8], [8, 4], [2, 16], [1, 8]])
@pytest.mark.parametrize("given", [const, fed])
def test_rfft(lengths, given):
    x = floats(2, 4, 8)
    model = single("RFFT2D", x, given(lengths), out=C64)
    check_model(bytes(model), model.samples, [np.fft.rfft2(x, lengths).astype(C64)])
    model.check(reference=False)


def test_rfft_of_any_length():
    x = floats(5, 6)
    check_model(bytes(single("RFFT2D", x, [3, 7], out=C64)), [x], [np.fft.rfft2(x, [3, 7]).astype(C64)])


@pytest.mark.parametrize("name", ["REAL", "IMAG", "COMPLEX_ABS"])
def test_parts(name):
    check(name, complexes(2, 3), out=F32)
    check(name, C64([3e30 + 4e30j]), out=F32)


@pytest.mark.parametrize("dtype", [F32, np.int32, bool])
def test_casts(dtype):
    name = np.dtype(dtype).name.upper()
    check("CAST", complexes(2, 3), out=dtype, in_data_type="COMPLEX64", out_data_type=name)
    check("CAST", floats(2, 3).astype(dtype), out=C64)


def test_product():
    check("MUL", complexes(2, 3), const(complexes(3)))
    check("MUL", complexes(2, 3), const(complexes()))


def test_spectrogram_as_the_converter_spells_it():
    model = Model()
    spectrum = model.op("RFFT2D", model.op("EXPAND_DIMS", floats(3, 16), -2), [1, 16], out=C64)
    model.op("COMPLEX_ABS", model.op("SQUEEZE", spectrum, squeeze_dims=[-2]), out=F32)
    model.check(reference=False)


Z = complexes(2, 3)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (single("TRANSPOSE", Z, [1, 0]), Z.T),
        (single("RESHAPE", Z, [6]), Z.ravel()),
        (single("BROADCAST_TO", Z, [2, 2, 3]), np.stack([Z, Z])),
        (single("SLICE", Z, [0, 1], [2, 2]), Z[:, 1:]),
        (single("CONCATENATION", Z, const(Z), axis=1), np.hstack([Z, Z])),
        (single("GATHER", const(Z), fed([2, 0]), axis=1), Z[:, [2, 0]]),
        (single("PAD", Z, [[1, 0], [0, 1]]), np.pad(Z, [[1, 0], [0, 1]])),
    ],
)
def test_movement(model, expected):
    check_model(bytes(model), model.samples, [expected])


def test_other_arithmetic_is_refused_at_load():
    with pytest.raises(tercel.Error, match=r"ADD.*complex64"):
        tercel.load(bytes(single("ADD", Z, Z)))
