"""What must hold of any graph, on seeded random ones. RANDOM_GRAPHS sets their number, for a longer search."""

import os
import pickle
import subprocess
import sys
from functools import cache

import pytest

import tercel
from support.compare import check_model
from support.onnx_models import run_onnxruntime
from support.random_float_graphs import FloatGraph
from support.random_integer_graphs import IntegerGraph
from support.tflite_models import Oracle

SEEDS = range(int(os.environ.get("RANDOM_GRAPHS", "80")))
TOLERANCE = 1e-4
TARGETS = ["sse4", "avx2", "avx512", "avx512vnni"] if os.uname().machine == "x86_64" else ["neon", "neondot"]


@cache
def float_case(seed):
    """A file, its inputs, and the answer of its format's own runtime."""
    graph = FloatGraph(seed)
    return graph.model.SerializeToString(), graph.inputs, run_onnxruntime(graph.model, graph.net.feeds)


@cache
def integer_case(seed, averages=True):
    graph = IntegerGraph(seed, averages)
    file = bytes(graph.model)
    return file, graph.inputs, Oracle(file).run(graph.inputs)


def converted(file, inputs, target):
    source = target.with_name("source")
    source.write_bytes(file)
    tercel.convert(source, target, inputs)
    return target.read_bytes()


# A process keeps the target that it began with.
CHECK_CASES = f"""
import pickle, sys
from support.compare import check_model
for seed, case in enumerate(pickle.load(sys.stdin.buffer)):
    print("seed", seed, flush=True)
    check_model(*case, {TOLERANCE})
"""


@pytest.mark.parametrize("case", [float_case, integer_case])
def test_the_plan_and_the_reference_give_the_answer_on_any_target_and_threads(case):
    cases, checked = pickle.dumps([case(seed) for seed in SEEDS]), []
    for target in TARGETS:
        environment = os.environ | {"TERCEL_SIMD": target, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-c", CHECK_CASES]
        done = subprocess.run(command, input=cases, env=environment, capture_output=True, check=False)
        if f"this CPU lacks {target}".encode() in done.stderr:
            break
        assert done.returncode == 0, f"{target}, {done.stdout.decode().splitlines()[-1:]}\n{done.stderr.decode()}"
        checked.append(target)
    assert tercel.simd_target() in checked


@pytest.mark.parametrize("seed", SEEDS)
def test_floats_keep_their_answer_in_every_format(seed, tmp_path):
    file, inputs, expected = float_case(seed)
    for suffix in (".tflite", ".circle", ".onnx", ".mnn"):
        check_model(converted(file, inputs, tmp_path / f"model{suffix}"), inputs, expected, TOLERANCE)


@pytest.mark.parametrize("seed", SEEDS)
def test_integers_keep_their_bits_in_their_own_format(seed, tmp_path):
    file, inputs, expected = integer_case(seed)
    check_model(converted(file, inputs, tmp_path / "model.tflite"), inputs, expected)

    # The other formats round in their own ways, so a first conversion gives the answer to keep.
    file, inputs, _ = integer_case(seed, averages=False)
    for target in (tmp_path / "model.onnx", tmp_path / "model.mnn"):
        first = converted(file, inputs, target)
        expected = tercel.Session(tercel.load(first), reference=True).run(inputs)
        check_model(first, inputs, expected)
        check_model(converted(first, inputs, target), inputs, expected)
