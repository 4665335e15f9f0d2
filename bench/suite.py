"""The models that speed is judged on, and where their files come from."""

import importlib
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np

from bench.checking import Task
from bench.engines import Array
from bench.generated import SEED


class Group(Enum):
    FLOAT_ONNX = "Float, ONNX"
    FLOAT_TFLITE = "Float, TFLite"
    INTEGER = "Integer"
    SEQUENCES = "Sequences"
    MNN = "MNN"


class DownloadError(Exception):
    """The model hub is out of reach, or lacks the model."""


TOKEN_COUNT = 128
WORD_PIECES = (1000, 30000)  # The part of BERT's vocabulary that holds no special tokens.


@dataclass(frozen=True)
class Entry:
    name: str  # Its folder in the cache or among the recorded cases. The first part is the format.
    group: Group
    task: Task = Task.VALUES
    generated: bool = False
    tile: int = 1  # Above 1, the input is the first recorded image repeated this many times along each side.
    hub: str = ""  # The Hugging Face repository of a BERT-like encoder.

    @property
    def is_quantized(self) -> bool:
        return self.name.endswith("int8")


SUITE = (
    *(
        Entry(f"onnx/{name}", Group.FLOAT_ONNX, Task.CLASSES, generated=True)
        for name in ("inception-v1", "resnet50", "squeezenet", "shufflenet")
    ),
    Entry("onnx/ultraface-rfb-320", Group.FLOAT_ONNX),
    Entry("onnx/yunet-dynamic", Group.FLOAT_ONNX, tile=2),
    Entry("tflite/mobilenet-v2", Group.FLOAT_TFLITE, Task.CLASSES, generated=True),
    Entry("tflite/mobilenet-v3-small", Group.FLOAT_TFLITE, Task.CLASSES, generated=True),
    Entry("tflite/mediapipe-face-short-range-fp16", Group.FLOAT_TFLITE),
    Entry("tflite/mediapipe-pose-landmark-lite-fp16", Group.FLOAT_TFLITE),
    Entry("tflite/mlperf-tiny-resnet-float", Group.FLOAT_TFLITE, Task.CLASSES),
    Entry("tflite/ssd-mobilenet-v1-coco-uint8", Group.INTEGER, Task.DETECTIONS),
    Entry("tflite/mobilenet-v2-imagenet-uint8", Group.INTEGER, Task.CLASSES),
    Entry("tflite/movenet-lightning-int8", Group.INTEGER),
    Entry("tflite/deeplab-v3-pascal-uint8", Group.INTEGER, Task.CLASS_MAP),
    Entry("tflite/mlperf-tiny-anomaly-int8", Group.INTEGER),
    *(Entry(f"tflite/mlperf-tiny-{name}-int8", Group.INTEGER, Task.CLASSES) for name in ("kws", "resnet", "vww")),
    Entry("onnx/yunet-qdq-int8", Group.INTEGER, tile=2),
    Entry("onnx/all-minilm-l6-v2", Group.SEQUENCES, hub="Xenova/all-MiniLM-L6-v2"),
    *(Entry(f"onnx/{name}", Group.SEQUENCES) for name in ("silero-vad", "ppocr-rec-lstm", "gtcrn-stream")),
    *(
        Entry(f"mnn/{name}", Group.MNN)
        for name in ("ultraface-slim-320", "hyperlpr-detector-fp16", "ultraface-rfb-320-int8")
    ),
)


@dataclass(frozen=True)
class Case:
    entry: Entry
    model: Path
    inputs: list[Array]
    logits: Path | None  # The same network without its softmax, which would hide errors in all but the top classes.
    recorded: list[Array] | None  # The reference, if the home runtime fails or the answer must be exact.

    @property
    def must_be_exact(self) -> bool:
        """LiteRT's fast integer kernels stray from its reference kernels, which made the recording."""
        return self.entry.group is Group.INTEGER and self.model.suffix == ".tflite"


def select(words: list[str]) -> list[Entry]:
    """The entries whose name or group holds one of the words; all of them when there is no word."""
    labels = {entry: f"{entry.name} {entry.group.value}".lower() for entry in SUITE}
    for word in words:
        if not any(word.lower() in label for label in labels.values()):
            raise ValueError(f"no model or group matches '{word}'; the models are {', '.join(e.name for e in SUITE)}")
    return [entry for entry, label in labels.items() if not words or any(word.lower() in label for word in words)]


def _read_arrays(path: Path, prefix: str) -> list[Array]:
    with np.load(path) as archive:
        return [archive[f"{prefix}_{index}"] for index in range(len(archive.files))]


def _generate(folder: Path) -> None:
    print(f"generating {folder}", file=sys.stderr)
    command = [sys.executable, "-m", "bench.generated", str(folder)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"can't generate {folder}:\n{done.stderr[-2000:]}")


def _download(repository: str, model: Path) -> None:
    print(f"downloading {repository}", file=sys.stderr)
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    model.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=model.parent) as scratch:
        try:
            hub = importlib.import_module("huggingface_hub")
            Path(hub.hf_hub_download(repository, "onnx/model.onnx", local_dir=scratch)).rename(model)
        except Exception as error:  # The client passes on the errors of whichever HTTP library it uses.
            raise DownloadError(f"can't download {repository}: {' '.join(str(error).split())}") from None


def _tokens() -> list[Array]:
    """Token numbers, attention mask and token types of one text."""
    tokens = np.random.default_rng(SEED).integers(*WORD_PIECES, (1, TOKEN_COUNT), np.int64)
    return [tokens, np.ones_like(tokens), np.zeros_like(tokens)]


def open_case(entry: Entry, recorded: Path, cache: Path) -> Case:
    if entry.hub:
        model = cache / entry.name / "model.onnx"
        if not model.exists():
            _download(entry.hub, model)
        return Case(entry, model, _tokens(), None, None)
    folder = (cache if entry.generated else recorded) / entry.name
    if entry.generated and not folder.exists():
        _generate(folder)
    model = folder / f"model.{entry.name.split('/')[0]}"
    inputs = _read_arrays(folder / "input.npz", "input")
    if entry.tile > 1:
        inputs = [np.tile(images[:1], (1, 1, entry.tile, entry.tile)) for images in inputs]
    answer = None if entry.generated or entry.tile > 1 else _read_arrays(folder / "expected.npz", "output")
    return Case(entry, model, inputs, model.with_stem("logits") if entry.generated else None, answer)
