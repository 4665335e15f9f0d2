import os
import subprocess
import sys
from pathlib import Path

import tercel


def test_the_documented_operators_are_current(pytestconfig):
    result = subprocess.run(
        [sys.executable, pytestconfig.rootpath / "scripts" / "list-operators", "--check"],
        env={**os.environ, "PYTHONPATH": str(Path(tercel.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
