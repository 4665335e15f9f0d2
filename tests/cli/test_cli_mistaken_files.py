"""Files that people take for a model."""

import bz2
import gzip
import lzma
import pickle
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

from support import tflite_models
from support.tensorflow_oracle import in_tensorflow
from support.tensorflow_training import save_in_each_way
from support.tiny_models import DIGITS

MODEL = DIGITS.read_bytes()
SAFETENSORS_HEADER = b'{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}'


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n", "a Git LFS pointer"),
        (b"<!DOCTYPE html>\n<html>", "a web page"),
        (b"\xef\xbb\xbf\r\n\r\n<HTML lang=en>", "a web page"),
        (b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "a web page"),
        (gzip.compress(MODEL[:999]), "unpack it first"),
        (bz2.compress(MODEL[:999]), "unpack it first"),
        (lzma.compress(MODEL[:999]), "unpack it first"),
        (pickle.dumps({"weights": [1.0]}), "a Python pickle"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "a PyTorch file"),
        (struct.pack("<Q", len(SAFETENSORS_HEADER)) + SAFETENSORS_HEADER + bytes(4), "a safetensors file"),
        (bytes(10_000), "an unfinished download"),
        (MODEL[: len(MODEL) // 2], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_is_named(cli, save_model, contents, cause):
    message = cli.refusal("inspect", save_model(contents))
    assert message.startswith("model.onnx: ")
    assert cause in message


@pytest.mark.parametrize(("kind", "cause"), [("zip", "a ZIP archive"), ("tar", "an archive"), ("gztar", "an archive")])
def test_a_packed_model(cli, kind, cause):
    assert f"{cause}; unpack it first" in cli.refusal("run", shutil.make_archive("packed", kind, base_dir="sub.onnx"))


def test_a_pytorch_archive(cli):
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}, protocol=2))
    assert cli.refusal("run", "model.pt") == "model.pt: this is a PyTorch file; export it with torch.onnx.export"


def test_the_arguments_the_wrong_way_round(cli):
    assert cli.refusal("run", "a.npy", "sub.onnx") == "a.npy: this is a NumPy array, not a model"


def test_half_a_tflite_file(cli, save_model):
    model = tflite_models.Model()
    model.outputs = [model.op("ABS", model.input(np.ones(2, np.float32)))]
    assert "truncated" in cli.refusal("run", save_model(bytes(model)[: len(bytes(model)) // 2]))


def test_what_tensorflow_saves(cli, folder):
    in_tensorflow(save_in_each_way, folder=folder)
    for name in ("model.keras", "model.h5"):
        assert cli.refusal("run", name).startswith(f"{name}: this is a Keras file")
    for name in ("saved", "saved/saved_model.pb"):
        assert cli.refusal("run", name).startswith(f"{name}: this is a TensorFlow SavedModel")


def test_a_model_with_the_sign_of_another_kind_of_file_is_a_model(cli):
    contents = bytearray(Path("sub.onnx").read_bytes())
    documentation = b"ustar".rjust(257 - len(contents) - 3 + 5).ljust(200)
    contents += b"\x32\xc8\x01" + documentation
    assert contents[257:262] == b"ustar"
    Path("sub.onnx").write_bytes(contents)
    assert cli.outputs("sub.onnx", "a.npy", "b.npy")
