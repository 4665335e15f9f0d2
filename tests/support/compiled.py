"""Compiles models with `tercel compile`, and holds the results against the reference kernels."""

import subprocess
from pathlib import Path

import numpy as np

import tercel
from support.compare import assert_close


def command(build_dir: Path, *arguments):
    return subprocess.run([build_dir / "tercel", *map(str, arguments)], capture_output=True, text=True, check=False)


def succeeds(build_dir: Path, *arguments):
    done = command(build_dir, *arguments)
    assert done.returncode == 0, done.stderr
    return done


def check_compiled(build_dir: Path, folder: Path, model: bytes, inputs, *options, tolerance=1e-5):
    """Each compilation takes seconds, so a test's model should have many outputs. Returns the compiled folder."""
    source, arrays, compiled, results = (folder / name for name in ("model", "in.npz", "compiled", "out.npz"))
    source.write_bytes(model)
    np.savez(arrays, **{f"input_{index}": values for index, values in enumerate(inputs)})
    expected = tercel.Session(tercel.load(model), reference=True).run(list(inputs))

    succeeds(build_dir, "compile", source, arrays, "--output", compiled, *options)
    for threads in (1, 2):
        succeeds(build_dir, "run", compiled, arrays, "--output", results, "--threads", threads)
        with np.load(results) as actual:
            assert list(actual) == list(expected)
            for name, values in expected.items():
                assert_close(actual[name], values, tolerance, f"output {name!r} on {threads} threads")
    return compiled


def check_network(build_dir: Path, folder: Path, net, outputs, *options):
    """For a `Network` of support.onnx_models."""
    return check_compiled(build_dir, folder, net.model(*outputs).SerializeToString(), net.feeds.values(), *options)
