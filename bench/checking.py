"""How far an answer is from the reference, and whether that is rounding or a wrong result."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from bench.engines import Array

LOGIT_TOLERANCE = 1e-4  # Tercel's own bar. The limits below only tell a peer's rounding from a wrong result.
DEQUANTIZED_TOLERANCE = 1e-5  # For floats that are computed from exact integers.
FLOAT_LIMIT = 1e-2  # Largest error over the largest output.
INTEGER_LIMIT = 0.25  # RMS error over RMS output: one changed rounding can move a few values a long way.
CHANGED_PIXEL_LIMIT = 0.05
CONFIDENT_SCORE = 0.5
SAME_BOX_OVERLAP = 0.5


class Task(Enum):
    """What the outputs mean."""

    VALUES = auto()
    CLASSES = auto()
    CLASS_MAP = auto()
    DETECTIONS = auto()  # Boxes, classes, scores and count, from TFLite's detection operator.


@dataclass(frozen=True)
class Verdict:
    distance: str = ""
    fault: str | None = None


def relative_error(got: Array, want: Array) -> float:
    """The largest difference as a share of the largest expected magnitude."""
    got, want = got.astype(np.float64).ravel(), want.astype(np.float64).ravel()
    return float(np.abs(got - want).max() / max(np.abs(want).max(), 1e-6))


def is_exact(outputs: Sequence[Array], reference: Sequence[Array]) -> bool:
    """Tercel's bar for an integer model whose format defines its arithmetic."""
    return all(
        relative_error(got, want) <= (DEQUANTIZED_TOLERANCE if want.dtype.kind == "f" else 0)
        for got, want in zip(outputs, reference, strict=True)
    )


def _overlap(box: Array, boxes: Array) -> Array:
    """Intersection over union."""
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(axis=1)
    return np.asarray(shared / ((box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) - shared))


def _finds(found: Sequence[Array], wanted: Sequence[Array]) -> bool:
    """Whether each confident detection is found at any score, since rounding may move it across the threshold."""
    boxes, classes = found[0][0], found[1][0]
    return all(
        (_overlap(box, boxes[classes == label]) > SAME_BOX_OVERLAP).any()
        for box, label, score in zip(wanted[0][0], wanted[1][0], wanted[2][0], strict=True)
        if score >= CONFIDENT_SCORE
    )


def _judge_values(got: list[Array], want: list[Array], quantized: bool) -> Verdict:
    pairs = list(zip(got, want, strict=True))
    error = max(relative_error(a, b) for a, b in pairs)
    if quantized:
        close = all(np.linalg.norm(a - b) <= INTEGER_LIMIT * np.linalg.norm(b) for a, b in pairs)
    else:
        close = error <= FLOAT_LIMIT
    return Verdict(f"{error:.1e}", None if close else f"outputs are off by {error:.2g} of the largest")


def judge(outputs: Sequence[Array], reference: Sequence[Array], task: Task, *, quantized: bool) -> Verdict:
    # Some engines drop axes of size 1.
    if [y.squeeze().shape for y in outputs] != [y.squeeze().shape for y in reference]:
        return Verdict(fault=f"output shapes are {[y.shape for y in outputs]}, not {[y.shape for y in reference]}")
    want = [y.astype(np.float64) for y in reference]
    got = [y.astype(np.float64).reshape(like.shape) for y, like in zip(outputs, want, strict=True)]
    if not all(np.isfinite(y).all() for y in got):
        return Verdict(fault="outputs are not finite")
    if all(np.array_equal(a, b) for a, b in zip(got, want, strict=True)):
        return Verdict("exact")

    if task is Task.CLASS_MAP:
        changed = float(np.mean(got[0] != want[0]))
        return Verdict(f"{changed:.2%} of pixels", None if changed <= CHANGED_PIXEL_LIMIT else "changed class map")
    if task is Task.DETECTIONS:
        same = _finds(got, want) and _finds(want, got)
        return Verdict(f"scores {np.abs(got[2] - want[2]).max():.3f}", None if same else "changed detections")

    verdict = _judge_values(got, want, quantized)
    distance, fault = verdict.distance, verdict.fault
    if all(y.dtype.kind in "iu" for y in reference):
        distance = f"±{max(np.abs(a - b).max() for a, b in zip(got, want, strict=True)):.0f}"
    if task is Task.CLASSES:
        if want[0].flat[got[0].argmax()] != want[0].max():
            fault = "changed top class"
        elif quantized:
            fault = None
    return Verdict(distance, fault)
