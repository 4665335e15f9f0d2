import sys

import numpy as np
import pytest

from bench.training import Epoch, measure, row


@pytest.fixture
def data(tmp_path, build_dir, pytestconfig, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{build_dir / 'python'}:{pytestconfig.rootpath}")
    images = np.random.default_rng(0).random((6, 28, 28, 1), np.float32)
    np.savez(tmp_path / "digits.npz", images=images, labels=np.arange(6))
    return tmp_path / "digits.npz"


def test_epochs_are_timed_in_another_process(data):
    epochs = measure({"Tercel": sys.executable}, data, batch=4, epochs=2)["Tercel"]
    assert len(epochs) == 2
    assert epochs[0].loss != epochs[1].loss
    assert all(epoch.seconds > 0 and epoch.peak_mb > epoch.imported_mb for epoch in epochs)


def test_a_failure_is_shown(data):
    np.savez(data, images=np.zeros((1, 28, 28, 1), np.float32), labels=[10])
    with pytest.raises(SystemExit, match=r"(?s)Tercel failed.*the label 10"):
        measure({"Tercel": sys.executable}, data, batch=1, epochs=1)


def test_a_row_has_the_median_and_the_last_peak():
    epochs = [Epoch("1.0", seconds, 0.5, 30, peak) for seconds, peak in ((4, 90), (1, 95), (2, 100))]
    assert row(32, "X", epochs) == "| 32 | X 1.0 | 2.00 | 1.00 to 4.00 | 100 | 70 | 0.500 |"
