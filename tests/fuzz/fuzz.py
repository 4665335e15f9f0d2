"""Fuzzes each parser, from seeds that the tests make. `make fuzz` builds what this needs.

Corpora, logs and findings stay in the build folder, so a later run goes on from there.
"""

import argparse
import gzip
import io
import os
import re
import shutil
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


def seeds_of(target, arguments):
    if target in READERS:
        return [arguments.models / target]
    if target == "writers":
        return [arguments.models / reader for reader in READERS]
    folder = arguments.folder / "seeds" / target
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(OTHER_SEEDS[target]):
        (folder / str(index)).write_bytes(seed)
    return [folder]


def fuzz(target, arguments):
    """Whether it found nothing."""
    folder, seeds = arguments.folder, seeds_of(target, arguments)
    corpus, log = folder / "corpus" / target, folder / f"{target}.log"
    if arguments.mutations:
        shutil.rmtree(corpus, ignore_errors=True)
        corpus.mkdir(parents=True)
        every = sorted((path for each in seeds for path in each.iterdir()), key=lambda path: path.name)
        sample, seeds = every[: arguments.mutations // 4], []  # Their names are hashes.
        for path in sample:
            shutil.copy(path, corpus)
        length = ["-seed=1", f"-runs={len(sample) + arguments.mutations}"]
    else:
        corpus.mkdir(parents=True, exist_ok=True)
        length = [f"-max_total_time={arguments.seconds or (1800 if target in READERS else 300)}"]
    options = [*length, "-timeout=60", "-max_len=16384", f"-artifact_prefix={folder}/{target}-"]
    with log.open("w") as file:
        command = [folder / "fuzz_targets", corpus, *seeds, *options]
        done = subprocess.run(command, env=os.environ | {"TERCEL_FUZZ": target}, stderr=file, check=False)
    said = log.read_text(errors="replace")
    if done.returncode != 0:
        print(f"{said[-6000:]}\n{target}: a finding, in {log}", flush=True)
        return False
    runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", said)[-1]
    print(f"{target}: {runs} runs reached {edges} edges", flush=True)
    if target in OTHER_SEEDS:
        return True
    return subprocess.run([sys.executable, Path(__file__).with_name("replay.py"), corpus], check=False).returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", default=["writers", *READERS, *OTHER_SEEDS])
    parser.add_argument("--folder", type=Path, required=True, help="where fuzz_targets was built")
    parser.add_argument("--models", type=Path, required=True, help="the readers' seeds, in a folder for each")
    parser.add_argument("--seconds", type=int, help="for each; the default is 30 minutes for a reader, and else 5")
    parser.add_argument("--mutations", type=int, help="instead of a time: so many of some seeds, the same each time")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda target: fuzz(target, arguments), arguments.targets))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
