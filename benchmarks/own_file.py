"""Time `polydomain compare` with the linear methods on a 300,000-row CSV, in a fresh process.

python benchmarks/own_file.py
"""

import sys
import tempfile
from pathlib import Path

from measures import measure_command
from polydomain_datasets.catalogue import CATALOGUE

ROW_COUNT = 300_000
METHODS = ("sdl", "aggregation", "learned", "dummies")


def main() -> None:
    flights = CATALOGUE["flights"]
    task = flights.task()
    target = next(iter(flights.targets))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "flights.csv"
        task.frame.assign(**{target: task.y}).sample(ROW_COUNT, random_state=0).to_csv(path, index=False)
        command = [str(Path(sys.executable).with_name("polydomain")), "compare", str(path), "--target", target]
        command += ["--factors", *flights.factors, "--methods", *METHODS, "--repeats"]
        print("| Splits | Time, start-up included | Peak memory, all processes |\n|---|---|---|")
        for repeats in (1, 2, 10):
            seconds, peak = measure_command([*command, str(repeats)])
            print(f"| {repeats} | {seconds:.1f} s | {peak / 2**30:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
