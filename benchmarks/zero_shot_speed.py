"""Time `polydomain zero-shot` on a generated CSV with 40 x 40 domains, in a fresh process.

python benchmarks/zero_shot_speed.py
"""

import sys
import tempfile
from pathlib import Path

from measures import measure_command
from tables import generate_task

ROW_COUNT = 48_000
FEATURE_COUNT = 10
LEVEL_COUNTS = (40, 40)
METHOD_SETS = (("learned",), ("learned", "parametrised", "boosting"))


def main() -> None:
    task = generate_task(ROW_COUNT, FEATURE_COUNT, LEVEL_COUNTS)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "grid.csv"
        task.frame.assign(y=task.y).to_csv(path, index=False)
        command = [str(Path(sys.executable).with_name("polydomain")), "zero-shot", str(path), "--target", "y"]
        command += ["--factors", *map(str, task.factors), "--methods"]
        print("| Methods, beside Direct | Time, start-up included | Peak memory, all processes |\n|---|--:|--:|")
        for method_keys in METHOD_SETS:
            seconds, peak_bytes = measure_command([*command, *method_keys])
            print(f"| `{' '.join(method_keys)}` | {seconds:.1f} s | {peak_bytes / 2**30:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
