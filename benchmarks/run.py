"""Run the benchmarks of docs/performance.md in sequence. Use an otherwise idle machine.

python benchmarks/run.py [NAME ...]
"""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "peers",
    "scaling",
    "fit_memory",
    "edit_latency",
    "page_latency",
    "visitors",
    "own_data",
    "own_file",
    "zero_shot_speed",
    "adaptation_speed",
    "multiview_speed",
)

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
