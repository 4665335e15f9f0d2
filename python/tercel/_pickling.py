"""Pickles name this function, so it must keep its name and its arguments."""

from collections.abc import Callable
from typing import Any

from tercel import _core


def restore_model(contents: bytes, path: bytes, operators: tuple[tuple[str, Callable[..., Any]], ...]) -> _core.Model:
    """`path` is where the model was loaded from, if it was. Weights in other files are looked for beside it."""
    return _core._restore_model(contents, path, operators)
