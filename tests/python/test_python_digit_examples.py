"""The scripts of examples/digits, on the digits of mlxtend."""

import importlib
import re
import sys

import numpy as np
import pytest

import tercel
from support.home_runtimes import run_at_home
from support.tiny_models import DIGITS, SEVEN


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(DIGITS.parent)
    return importlib.import_module


def test_the_classic_network_learns_in_an_epoch(script, monkeypatch, capsys, tmp_path):
    example, out = script("train_classic"), tmp_path / "classic.tflite"
    monkeypatch.setattr(sys, "argv", ["train_classic.py", str(out), "--epochs", "1"])
    example.main()
    (printed,) = re.findall(r"accuracy ([\d.]+)%", capsys.readouterr().out)
    images, labels = (part[: example.HELD_OUT] for part in example.load_digits(np.random.default_rng(0)))
    right = 100 * np.mean(run_at_home(out, [images])[0].argmax(1) == labels)
    assert right > 90
    assert right == pytest.approx(float(printed), abs=0.15)


def test_the_demos_model_can_be_made_again(script, monkeypatch, tmp_path):
    example = script("make_model")
    monkeypatch.setattr(example, "HERE", tmp_path)
    monkeypatch.setattr(example, "EPOCHS", 2)
    example.main()
    made, kept = tercel.load(tmp_path / DIGITS.name), tercel.load(DIGITS)
    assert (repr(made), made.operator_counts) == (repr(kept), kept.operator_counts)
    assert np.array_equal(np.load(tmp_path / SEVEN.name), np.load(SEVEN))
    assert run_at_home(tmp_path / DIGITS.name, [np.load(SEVEN)])[0].argmax() == 7
