"""How INPUT arguments find their inputs, and what the files may hold."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.tiny_models import NUMPY_TYPES, A, B, difference, from_text, identity


def npy_bytes(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(header):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + A.tobytes()


@pytest.mark.parametrize("arguments", ["a.npy b.npy", "b=b.npy a=a.npy", "b.npy a=a.npy", "b=b.npy a.npy"])
def test_arrays_without_a_name_fill_the_other_inputs_in_order(cli, arguments):
    assert_array_equal(cli.outputs("sub.onnx", *arguments.split())["y"], A - B)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("members", [{"b": B, "a": A}, {"input_1": B, "input_0": A}], ids=["names", "positions"])
def test_an_archive_is_keyed_by_names_or_positions(cli, save, members):
    save("in.npz", **members)
    assert_array_equal(cli.outputs("sub.onnx", "in.npz")["y"], A - B)


@pytest.mark.parametrize(
    ("names", "expected"), [(("input_1", "input_0"), B - A), (("input_1", "input_2"), A - B)], ids=["equal", "overlap"]
)
def test_keys_are_names_only_if_they_are_all_the_names(cli, save_model, names, expected):
    np.savez("in.npz", input_0=A, input_1=B)
    assert_array_equal(cli.outputs(save_model(difference(*names)), "in.npz")["y"], expected)


def test_names_and_paths_may_hold_an_equals_sign(cli, save_model):
    Path("a.npy").rename("lr=1.npy")
    model = save_model(difference("x", "x=y"))
    assert_array_equal(cli.outputs(model, "x=y=b.npy", "x=lr=1.npy")["y"], A - B)
    assert_array_equal(cli.outputs(model, "lr=1.npy", "b.npy")["y"], A - B)


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "F")])
def test_every_type_and_layout_comes_through(cli, save_model, dtype, byte_order, order):
    values = (np.arange(24).reshape(2, 3, 4) % 7).astype(dtype)
    np.save("x.npy", values.astype(values.dtype.newbyteorder(byte_order), order))
    assert_array_equal(cli.outputs(save_model(identity(dtype, values.shape)), "x.npy")["y"], values, strict=True)


@pytest.mark.parametrize("shape", [(), (1,), (0, 3), (1,) * 6])
def test_odd_shapes_come_through(cli, save_model, shape):
    values = np.full(shape, 1.5, np.float32)
    np.save("x.npy", values)
    assert_array_equal(cli.outputs(save_model(identity("float32", shape)), "x.npy")["y"], values, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_npy_version_is_read(cli, version):
    Path("a.npy").write_bytes(npy_bytes(A, version))
    assert_array_equal(cli.outputs("sub.onnx", "a.npy", "b.npy")["y"], A - B)


def test_an_input_may_be_a_pipe(cli):
    done = cli.call("run", "sub.onnx", "/dev/stdin", "b.npy", input=npy_bytes(A), text=False)
    assert b"9 18 27 36 45 54" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no INPUT was given for 'a' float32[2,3], 'b' float32[2,3]"),
        ("b=b.npy", "no INPUT was given for 'a' float32[2,3]"),
        ("a.npy b.npy b.npy", "too many inputs: expected 2 ('a' float32[2,3], 'b' float32[2,3]), got 3"),
        ("a=a.npy a=b.npy", "b.npy: input 'a' was given twice"),
        ("c=a.npy", "c=a.npy: the model has no input called 'c'; its inputs are 'a' float32[2,3], 'b' float32[2,3]"),
        ("a.npy gone.npy", "gone.npy: can't open the file: No such file or directory"),
        ("a.npy .", ".: this is a folder, not a file"),
    ],
)
def test_arguments_that_do_not_fit_the_model(cli, arguments, message):
    assert cli.refusal("run", "sub.onnx", *arguments.split()) == message


@pytest.mark.parametrize(
    ("array", "got"),
    [(B.astype(np.int32), "int32[2,3]"), (B[0], "float32[3]"), (B.T, "float32[3,2]"), (B[None], "float32[1,2,3]")],
)
def test_a_wrong_type_or_shape(cli, array, got):
    np.save("b.npy", array)
    assert cli.refusal("run", "sub.onnx", "a.npy", "b.npy") == f"sub.onnx: input 'b': expected float32[2,3], got {got}"


@pytest.mark.parametrize("batch", [1, "N"])
@pytest.mark.parametrize("file", ["x.npy", "x.npz"])
def test_float64_and_a_missing_batch_axis(cli, save_model, batch, file):
    model = save_model(from_text(f"g (float[{batch},3] x) => (float[{batch},3] y) {{ y = Neg(x) }}"))
    sample = np.array([0.1, -2, 1e-3])
    np.save("x.npy", sample)
    np.savez("x.npz", x=sample)
    done = cli.call("run", model, file, "--output", "out.npz")
    assert done.stderr.splitlines() == [
        "tercel: input 'x': rounded from float64 to float32",
        "tercel: input 'x': taken as a batch of one, [1,3]",
    ]
    assert_array_equal(np.load("out.npz")["y"], -np.float32([sample]), strict=True)


@pytest.mark.parametrize("keys", [["a"], ["a", "c"], ["a", "input_1"], ["a", "b", "c"], []])
def test_wrong_keys(cli, keys):
    np.savez("in.npz", **dict.fromkeys(keys, A))
    got = ", ".join(map(repr, keys))
    message = f"in.npz: expected the keys {{'a', 'b'}} or {{'input_0', 'input_1'}}, got {{{got}}}"
    assert cli.refusal("run", "sub.onnx", "in.npz") == message


CORRUPT_ARRAYS = {
    "empty": (b"", "the file is empty"),
    "text": (b"1, 2, 3\n", r"starts with '1, 2, 3\x0a'"),
    "cut header": (npy_bytes(A)[:40], "expected 118 bytes of header, got 30"),
    "cut data": (npy_bytes(A)[:-1], "expected 24 bytes of float32[2,3], got 23"),
    "trailing data": (npy_bytes(A) + b"xy", "2 unexpected bytes"),
    "version": (b"\x93NUMPY\4" + npy_bytes(A)[7:], "version 1, 2 or 3, got 4"),
    "complex": (npy_bytes(A.astype(np.complex128)), "'<c16'"),
    "objects": (npy_bytes(A.astype(object)), "'|O'"),
    "records": (npy_bytes(np.zeros(2, "f4,i4")), "records"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "lacks"),
    "negative": (with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (-2, 3)}"), "expected a size"),
    "huge": (with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({2**62}, 4)}}"), str(2**62)),
    "open string": (with_header("{'descr"), "expected a string"),
}


@pytest.mark.parametrize(("contents", "cause"), CORRUPT_ARRAYS.values(), ids=CORRUPT_ARRAYS)
def test_a_corrupt_array(cli, contents, cause):
    Path("a.npy").write_bytes(contents)
    message = cli.refusal("run", "sub.onnx", "a.npy", "b.npy")
    assert message.startswith("a.npy: ")
    assert cause in message


def test_a_corrupt_archive(cli):
    np.savez("in.npz", a=A, b=B)
    whole = Path("in.npz").read_bytes()

    Path("in.npz").write_bytes(whole[:-30])
    assert cli.refusal("run", "sub.onnx", "in.npz").startswith("in.npz: the archive is corrupt or cut short")

    Path("in.npz").write_bytes(whole.replace(B.tobytes(), A.tobytes()))
    assert cli.refusal("run", "sub.onnx", "in.npz") == "in.npz: member 'b.npy': the data is corrupt: CRC error"

    with zipfile.ZipFile("in.npz", "w") as archive:
        archive.writestr("notes.txt", "hello")
    assert cli.refusal("run", "sub.onnx", "in.npz").startswith("in.npz: member 'notes.txt': expected a .npy array")


def test_an_archive_takes_no_name(cli):
    np.savez("in.npz", a=A)
    assert cli.refusal("run", "sub.onnx", "a=in.npz", "b.npy").startswith("in.npz: expected a .npy array after NAME=")
