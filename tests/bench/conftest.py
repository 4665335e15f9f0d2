import sys
from pathlib import Path

# `bench` is run from the repository's root, not installed.
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
