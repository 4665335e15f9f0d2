import json
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from support.tiny_models import DIGITS, SEVEN

# Ray asks the clouds' metadata services where it runs, even with its usage statistics off. Here it has only loopback.
WITHOUT_NETWORK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def test_a_folder_is_classified_on_a_local_cluster(build_dir, tmp_path):
    path = f"{os.environ['PATH']}:/usr/sbin"
    if subprocess.run([*WITHOUT_NETWORK, "true"], env={"PATH": path}, check=False).returncode != 0:
        pytest.skip("needs a network namespace of its own")
    images = tmp_path / "images"
    images.mkdir()
    for index in range(40):
        Image.fromarray(np.uint8(255 * np.load(SEVEN)[0, 0])).save(images / f"{index}.png")
    (images / "broken.jpg").write_bytes(b"not a picture")
    (images / "notes.txt").write_text("not even meant to be one")

    example = [sys.executable, DIGITS.parents[1] / "ray_data/classify_folder.py", DIGITS, images, tmp_path / "out"]
    variables = {"PATH": path, "PYTHONPATH": str(build_dir / "python"), "RAY_USAGE_STATS_ENABLED": "0"}
    # Two workers and a reader, however few cores there are.
    variables["RAY_OVERRIDE_RESOURCES"] = '{"CPU": 3}'
    command = [*WITHOUT_NETWORK, *example, "--workers=2", "--mean=0", "--std=255"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr[-3000:]

    rows = [json.loads(line) for file in (tmp_path / "out").iterdir() for line in file.read_text().splitlines()]
    assert sorted(row["label"] for row in rows) == ["", *["7"] * 40]
    assert [row["path"] for row in rows if row["error"]] == [str(images / "broken.jpg")]
