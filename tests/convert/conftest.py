import pytest

import tercel


@pytest.fixture
def convert(tmp_path):
    """Converts a model, given as anything that has bytes. Gives the new file's path and what was reported."""

    def run(model, suffix, *inputs, **options):
        source, target = tmp_path / "source", tmp_path / f"target{suffix}"
        source.write_bytes(model.SerializeToString() if hasattr(model, "SerializeToString") else bytes(model))
        return target, tercel.convert(source, target, *inputs, **options)

    return run
