"""Runs random corruptions of recorded models. Each must give an answer or a tercel.Error, in bounded time and memory.

PYTHONPATH=build/python python tests/fuzz/corrupt.py FOLDER [--count N] [--first SEED] [--keep FOLDER]
"""

import argparse
import collections
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
import zlib
from pathlib import Path

import numpy as np

import tercel

MAX_SECONDS = 10
MAX_BYTES = 2 * 10**9
BLOCK = 256
ANSWERED, REFUSED = 0, 1
EDGES = (0, 1, 2, 3, 0x7F, 0x80, 0xFF, 0x100, 0xFFFF, 0x10000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)


class Case:
    def __init__(self, description):
        self.model = description.with_name(json.loads(description.read_text())["model"])
        self.contents = self.model.read_bytes()
        # Most of a file is weights, where a change is harmless. What compresses well is the rest.
        starts = range(0, len(self.contents), BLOCK)
        self.structure = [i for i in starts if len(zlib.compress(self.contents[i : i + BLOCK], 1)) < 0.7 * BLOCK] or [0]

    def corrupted(self, chance):
        data = bytearray(self.contents)
        for _ in range(chance.choice((1, 1, 1, 2, 4, 16))):
            block = chance.choice(self.structure) if chance.random() < 0.9 else chance.randrange(len(data))
            at = min(block + chance.randrange(BLOCK), len(data) - 1)
            kind = chance.random()
            if kind < 0.35:
                data[at] ^= 1 << chance.randrange(8)
            elif kind < 0.55:
                data[at] = chance.randrange(256)
            elif kind < 0.75:
                data[at] = (data[at] + chance.choice((-1, 1))) % 256
            elif kind < 0.98:
                data[at & ~3 : (at & ~3) + 4] = chance.choice(EDGES).to_bytes(4, "little")
            else:
                del data[at + 1 :]
        return data

    def run(self, path):
        with np.load(self.model.with_name("input.npz")) as archive:
            inputs = list(archive.values())
        try:
            tercel.Session(tercel.load(path)).run(inputs)
        except tercel.Error:
            return REFUSED
        return ANSWERED


def attempt(case, path):
    """What became of it in a process of its own, with its seconds and its bytes."""
    start = time.monotonic()
    if (child := os.fork()) == 0:
        signal.alarm(MAX_SECONDS)
        try:
            os._exit(case.run(path))
        except BaseException:
            traceback.print_exc()
        os._exit(2)
    _, status, usage = os.wait4(child, 0)
    code, peak = os.waitstatus_to_exitcode(status), usage.ru_maxrss * 1024
    outcome = signal.Signals(-code).name if code < 0 else ("answered", "refused", "another exception")[code]
    return "too large" if peak > MAX_BYTES else outcome, time.monotonic() - start, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path, help="a folder with a case.json in each case's folder")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--keep", type=Path, help="a folder for the files that fail")
    arguments = parser.parse_args()

    cases = [Case(path) for path in sorted(arguments.models.rglob("case.json"))]
    outcomes, slowest, largest = collections.Counter(), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        for index, case in enumerate(cases):
            assert attempt(case, case.model)[0] == "answered", f"{case.model} doesn't run as it is"
            # With the files of its weights.
            shutil.copytree(case.model.parent, Path(scratch, str(index)), copy_function=shutil.copyfile)
        for seed in range(arguments.first, arguments.first + arguments.count):
            case = cases[seed % len(cases)]
            path = Path(scratch, str(seed % len(cases)), case.model.name)
            path.write_bytes(case.corrupted(random.Random(seed)))
            outcome, seconds, peak = attempt(case, path)
            outcomes[outcome] += 1
            slowest, largest = max(slowest, seconds), max(largest, peak)
            if outcome not in ("answered", "refused"):
                print(f"seed {seed}, {case.model}: {outcome}", flush=True)
                if arguments.keep:
                    shutil.copyfile(path, arguments.keep / f"{seed}{path.suffix}")
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()), end="; ")
    print(f"at most {slowest:.1f} s and {largest / 1e6:.0f} MB")
    return int(outcomes["answered"] + outcomes["refused"] < arguments.count)


if __name__ == "__main__":
    sys.exit(main())
