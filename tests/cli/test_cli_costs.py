"""The multiply-adds, memory and steps that `inspect` and `bench --profile` report."""

import re

import pytest

from support.tiny_models import DIGITS

# Three 3x3 convolutions and a dense layer: (positions, inputs of a position, outputs of a position).
LAYERS = [(28 * 28, 9, 12), (14 * 14, 9 * 12, 24), (7 * 7, 9 * 24, 32), (1, 3 * 3 * 32, 10)]
MULTIPLY_ADDS = sum(positions * inputs * outputs for positions, inputs, outputs in LAYERS)
WEIGHT_BYTES = 4 * sum((inputs + 1) * outputs for _, inputs, outputs in LAYERS)


def test_the_cost_of_a_network(cli):
    cost = cli.json("inspect", DIGITS)["cost"]
    assert cost["multiply_adds"] == MULTIPLY_ADDS
    assert cost["weight_bytes"] == pytest.approx(WEIGHT_BYTES, abs=100)  # Shape operands count too.
    assert cost["arena_bytes"] > 0
    assert cost["complete"]


def test_the_profile_accounts_for_the_whole_run(cli):
    report = cli.json("bench", DIGITS, "--profile", "--seconds", "0")
    for rows in (report["steps"], report["kernels"]):
        assert sum(row["multiply_adds"] for row in rows) == MULTIPLY_ADDS
        assert sum(row["share"] for row in rows) == pytest.approx(1)
    assert sum(kernel["steps"] for kernel in report["kernels"]) == len(report["steps"])
    assert report["steps"][-1]["result"] == "float32[1,10]"


def test_the_profile_as_text(cli):
    report = cli.result("bench", DIGITS, "--profile", "--seconds", "0")
    assert re.match(r"Steps\n +time +share +GMAC/s +kernel +result +name\n", report)
    assert re.search(r"\nKernels\n.*\n +[\d.]+ [num]?s +[\d.]+% ", report)
