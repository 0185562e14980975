"""The battery of tests/battery with more draws, printing each figure that it measures.

python benchmarks/battery.py [--scale 10] [--seed 1] [pytest's arguments, such as -k intervals]
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", default="10", help="how many times the draws of make test")
    parser.add_argument("--seed", default="1", help="make test uses 0")
    given, rest = parser.parse_known_args()
    battery = Path(__file__).resolve().parents[1] / "tests" / "battery"
    settings = {"BATTERY_SCALE": given.scale, "BATTERY_SEED": given.seed, "CI": "true"}
    command = [sys.executable, "-m", "pytest", "-q", "-s", str(battery), *rest]
    sys.exit(subprocess.run(command, env=os.environ | settings, check=False).returncode)
