import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tercel
from support.tiny_models import DIGITS, SEVEN

MOST_CALLS = 20_000


def releases_the_gil(call):
    """Whether a waiting thread ever gets to run, when Python itself never switches threads."""
    gate, passed = threading.Event(), threading.Event()
    waiter = threading.Thread(target=lambda: (gate.wait(), passed.set()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        waiter.start()
        gate.set()
        for _ in range(MOST_CALLS):
            call()
            if passed.is_set():
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        waiter.join()


def test_loading_and_running_release_the_gil():
    contents, path, image = DIGITS.read_bytes(), str(DIGITS), np.load(SEVEN)
    model = tercel.load(contents)
    session = tercel.Session(model)
    assert not releases_the_gil(lambda: model.format)
    assert releases_the_gil(lambda: tercel.load(contents))
    assert releases_the_gil(lambda: tercel.load(path))
    assert releases_the_gil(lambda: session.run([image]))


@pytest.mark.parametrize("shared", ["model", "session"])
def test_threads_get_their_own_answers(shared):
    images = np.random.default_rng(0).random((32, 1, 1, 28, 28), np.float32)
    alone = tercel.Session(tercel.load(DIGITS), threads=2)
    expected = [alone.run([image])["probabilities"] for image in images]

    # A new model, so that the threads also race to pack its weights.
    model = tercel.load(DIGITS)
    common = tercel.Session(model, threads=2) if shared == "session" else None

    def classify(image):
        return (common or tercel.Session(model, threads=2)).run([image])["probabilities"]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(classify, images)), expected)
