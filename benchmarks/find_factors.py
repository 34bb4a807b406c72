"""How often the search for factors finds two planted ones among ten decoy columns, and how often it claims a decoy.

python benchmarks/find_factors.py [SIMULATIONS [SCENARIO ...]]
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from polydomain_datasets.own import Roles, Table, rank_factors

SCENARIOS = ("normal", "curved", "heavy tails", "skewed", "classes", "groups", "time")
PLANTED = {"p", "q"}
DECOY_LEVEL_COUNTS = (2, 2, 3, 4, 5, 6, 8, 12, 20, 40)


def simulate_table(scenario: str, has_factors: bool, seed: int, row_count: int = 1000) -> tuple[Table, Roles]:
    """Return a table with three features, ten decoys and the columns p and q, which matter only if ``has_factors``.

    p's five intercepts and q's three slopes are evenly spaced, with a standard deviation of 0.4 times the noise's. One
    decoy follows a feature and one sets the noise's size. With groups or times, half the decoys are constant in a group
    or for 25 rows, and half the noise's variance is shared in the same way.
    """
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(row_count, 3))
    units = np.arange(row_count) // {"groups": 5, "time": 25}.get(scenario, 1)
    decoys = [generator.integers(count, size=row_count) for count in DECOY_LEVEL_COUNTS]
    decoys[::2] = [codes[units] for codes in decoys[::2]]
    decoys[3] = np.digitize(X[:, 0] + generator.normal(0, 0.5, row_count), [-1, 0, 1])
    p, q = generator.integers(5, size=row_count), generator.integers(3, size=row_count)
    signal = X @ [1, 0.5, 0] + (np.sin(2 * X[:, 0]) + X[:, 0] ** 2 if scenario == "curved" else 0)
    effects = has_factors * 0.4 * ((p - 2) / 2**0.5 + (q - 1) * 1.5**0.5 * X[:, 1])
    noise, shared = generator.normal(size=(2, row_count))
    noise = {
        "heavy tails": generator.standard_t(2, row_count) * 0.826,  # the normal's quartiles
        "skewed": generator.exponential(size=row_count) - 1,
        "groups": (noise + shared[units]) / 2**0.5,
        "time": (noise + lfilter([0.19**0.5], [1, -0.9], shared)) / 2**0.5,
    }.get(scenario, noise)
    y = signal + effects + noise * np.where(decoys[1], 1.2, 0.75)
    if scenario == "classes":  # logistic noise has a standard deviation of 1.81
        y = (generator.random(row_count) < expit(1.81 * (signal + effects))).astype(int)
    columns = {"p": p, "q": q} | {f"d{index}": codes for index, codes in enumerate(decoys)}
    frame = pd.DataFrame({name: pd.Categorical(codes.astype(str)) for name, codes in columns.items()})
    frame = frame.assign(x0=X[:, 0], x1=X[:, 1], x2=X[:, 2], y=y)
    if scenario == "groups":
        return Table(scenario, frame.assign(unit=units)), Roles(("y",), group="unit", split="groups")
    if scenario == "time":
        return Table(scenario, frame.assign(step=np.arange(row_count))), Roles(("y",), time="step", split="time")
    return Table(scenario, frame), Roles(("y",), classify=scenario == "classes")


def find_claims(scenario: str, has_factors: bool, seed: int, row_count: int = 1000) -> set[str]:
    """Return the claimed columns of a simulated table, but for its group column, whose levels do differ."""
    ranking = rank_factors(*simulate_table(scenario, has_factors, seed, row_count))
    return {name for entry in ranking.entries if entry.is_claimed for name in entry.columns} - {"unit"}


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    print("| Scenario | Rows | Both found | A decoy beside them | A claim on noise | CPU seconds |")
    print("|---" * 6 + "|")
    for scenario in sys.argv[2:] or SCENARIOS:
        row_count = 2000 if scenario == "classes" else 1000
        start = time.process_time()
        planted = [find_claims(scenario, True, seed, row_count) for seed in range(count)]
        seconds = (time.process_time() - start) / count
        rates = [
            np.mean([claims >= PLANTED for claims in planted]),
            np.mean([bool(claims - PLANTED) for claims in planted]),
            np.mean([bool(find_claims(scenario, False, count + seed, row_count)) for seed in range(count)]),
        ]
        cells = " | ".join(f"{rate:.1%}" for rate in rates)
        print(f"| {scenario} | {row_count:,} | {cells} | {seconds:.2f} |", flush=True)
