import re

from support.tiny_models import DIGITS


def test_the_drawings_are_read_right(digits_example):
    assert re.findall(r"This is a (\d)", digits_example.result(DIGITS)) == ["7", "3", "4"]


def test_another_model_is_refused(digits_example):
    assert digits_example.refusal("sub.onnx") == "sub.onnx: expected 2 inputs ('a', 'b'), got 1"
