"""Classifies a folder of images on a Ray cluster, and writes a JSON line for each into another folder."""

import argparse
from typing import Any

import ray

import tercel

Batch = dict[str, Any]


class Worker:
    """Ray makes one for each process. Its classifier holds a session, which all its batches use."""

    def __init__(self, model: tercel.Model, threads: int, mean: float | None, std: float | None) -> None:
        self.classifier = tercel.Classifier(model, threads=threads, mean=mean, std=std)

    def __call__(self, batch: Batch) -> Batch:
        rows = [self.classify(file) for file in batch["bytes"]]
        return {"path": batch["path"]} | {column: [row[column] for row in rows] for column in rows[0]}

    def classify(self, file: bytes) -> dict[str, Any]:
        try:
            (best,) = self.classifier(file, top=1)
        except tercel.Error as error:
            return {"label": "", "score": 0.0, "error": str(error)}
        return {"label": best.label, "score": best.score, "error": ""}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("images", help="a folder or a bucket that all machines can read")
    parser.add_argument("output", help="one that they can write")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--threads", type=int, default=1, help="for each worker")
    parser.add_argument("--mean", type=float, help="the model gets (pixel - mean) / std")
    parser.add_argument("--std", type=float)
    options = parser.parse_args()

    files = ray.data.read_binary_files(options.images, include_paths=True, file_extensions=["jpg", "jpeg", "png"])
    files.map_batches(
        Worker,
        # A model pickles, so only this machine needs its file.
        fn_constructor_args=(tercel.load(options.model), options.threads, options.mean, options.std),
        compute=ray.data.ActorPoolStrategy(size=options.workers),
        num_cpus=options.threads,
        batch_size=32,
    ).write_json(options.output)


if __name__ == "__main__":
    main()
