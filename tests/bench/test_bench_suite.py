import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bench.scaling import BATCHED, LARGE_IMAGES, larger_inputs
from bench.suite import SUITE, Case, DownloadError, open_case, select


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the hub's client, and serves each of its `files` once."""
    files = []

    def download(_repository, name, local_dir):
        path = Path(local_dir, name)
        path.parent.mkdir()
        path.write_bytes(b"partial")
        if not files:
            raise ConnectionError("no route")
        path.write_bytes(files.pop())
        return str(path)

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=download))
    return files


def test_encoder_is_downloaded_once_and_gets_the_same_tokens(hub, tmp_path):
    hub.append(b"weights")
    first, second = (open_case(select(["minilm"])[0], tmp_path / "absent", tmp_path) for _ in range(2))
    assert second.model.read_bytes() == b"weights"
    assert [(x.shape, x.dtype) for x in first.inputs] == [((1, 128), np.int64)] * 3
    np.testing.assert_array_equal(first.inputs, second.inputs)


def test_failed_download_leaves_no_file(hub, tmp_path):
    with pytest.raises(DownloadError, match="Xenova/all-MiniLM-L6-v2: no route"):
        open_case(select(["minilm"])[0], tmp_path, tmp_path)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_larger_inputs_repeat_the_usual_one():
    image = np.random.default_rng(1).random((1, 3, 32, 320))
    larger = larger_inputs(Case(select(["ppocr"])[0], Path(), [image], None, None))
    np.testing.assert_array_equal(larger["batch 10"][0], np.tile(image, (10, 1, 1, 1)))
    np.testing.assert_array_equal(larger["32x320 to 32x3200"][0], np.tile(image, 10))


def test_scaled_models_are_in_the_suite():
    assert {*BATCHED, *LARGE_IMAGES} <= {entry.name for entry in SUITE}
