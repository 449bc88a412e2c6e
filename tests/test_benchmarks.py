"""The speed benchmark still runs. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

SPEED = Path(__file__).parents[1] / "benchmarks" / "speed.py"


def test_the_speed_benchmark_runs_beside_its_baseline(tiny_folder):
    flags = ["--model", str(tiny_folder), "--dtype", "float32", "--trials", "3", "--batches", "2"]
    done = subprocess.run([sys.executable, SPEED, "replies", *flags], capture_output=True, text=True, check=True)
    assert "replies: 3 trials" in done.stdout and "× the best baseline" in done.stdout
