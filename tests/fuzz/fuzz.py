"""Fuzzes each parser, from seeds that the tests make. `make fuzz` builds what this needs.

Corpora, logs and findings stay in the build folder, so a later run goes on from there.
"""

import argparse
import gzip
import io
import os
import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from support import vision_models

READERS = ("tflite", "onnx", "mnn")
ARRAYS = (np.ones((2, 3), "<f4"), np.ones((3, 1, 2), ">i2", order="F"), np.float64(1), np.zeros((0, 2), bool))
IDX = struct.pack(">HBBIII", 0, 8, 3, 2, 2, 2) + bytes(range(8))
LABELS = ("cat\ndog\n", "0 cat\r\n1 dog\r\n\r\n", 'id,name\n0,"a, b"\n2,c\n')


def saved(save, *arrays):
    file = io.BytesIO()
    save(file, *arrays)
    return file.getvalue()


OTHER_SEEDS = {
    "npy": [saved(np.save, array) for array in ARRAYS],
    "npz": [saved(save, *ARRAYS) for save in (np.savez, np.savez_compressed)],
    "idx": [IDX, gzip.compress(IDX, mtime=0)],
    "labels": [text.encode(encoding) for text in LABELS for encoding in ("utf-8", "utf-8-sig", "utf-16")],
    "metadata": [vision_models.with_metadata(vision_models.classifier(), [1.0], [2.0], "red\ngreen\nblue")],
}


def sow(target, corpus):
    corpus.mkdir(parents=True)
    for index, seed in enumerate(OTHER_SEEDS.get(target, ())):
        (corpus / str(index)).write_bytes(seed)
    if target in READERS:
        tests = [sys.executable, "-m", "pytest", "--quiet", "--numprocesses=auto", f"tests/{target}_reader"]
        subprocess.run(tests, env=os.environ | {"KEEP_MODELS": str(corpus)}, check=True)


def fuzz(target, folder, seconds):
    """Whether it found nothing."""
    options = [f"-max_total_time={seconds}", "-seed=1", "-timeout=20", "-max_len=16384", "-print_final_stats=1"]
    command = [folder / "fuzz_targets", folder / "corpus" / target, f"-artifact_prefix={folder}/{target}-", *options]
    log = folder / f"{target}.log"
    with log.open("w") as file:
        done = subprocess.run(command, env=os.environ | {"TERCEL_FUZZ": target}, stderr=file, check=False)
    if done.returncode != 0:
        print(f"{target}: a finding, in {log}", flush=True)
        return False
    runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", log.read_text(errors="replace"))[-1]
    print(f"{target}: {runs} runs in {seconds} s reached {edges} edges", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", default=[*READERS, *OTHER_SEEDS])
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"))
    parser.add_argument("--seconds", type=int, help="for each; the default is 30 minutes for a reader, and else 5")
    arguments = parser.parse_args()

    for target in arguments.targets:
        if not (corpus := arguments.folder / "corpus" / target).exists():
            sow(target, corpus.absolute())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = [
            pool.submit(fuzz, target, arguments.folder, arguments.seconds or (1800 if target in READERS else 300))
            for target in arguments.targets
        ]
    return int(not all(result.result() for result in results))


if __name__ == "__main__":
    sys.exit(main())
