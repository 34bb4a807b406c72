"""Time reading a CSV of 300,000 rows, suggesting roles, flagging columns and preparing the task."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from polydomain_datasets.own import flags, prepare, read_table, suggest

ROW_COUNT = 300_000


def generate_sales(row_count: int = ROW_COUNT) -> pd.DataFrame:
    """Return synthetic sales of 40 stores: an ID, a timestamp, three text columns, eight features and the target."""
    rng = np.random.default_rng(0)
    store = rng.integers(40, size=row_count)
    x = rng.normal(size=(row_count, 8))
    metadata = {
        "id": np.arange(row_count),
        "time": pd.date_range("2020-01-01", periods=row_count, freq="5min"),
        "store": np.char.add("store ", store.astype(str)),
        "channel": rng.choice(["shop", "web"], row_count),
        "weather": rng.choice(["sun", "cloud", "rain"], row_count),
    }
    y = (x * (1 + rng.normal(size=(40, 8)) / 3)[store]).sum(axis=1) + rng.normal(size=row_count)
    return pd.DataFrame(metadata).join(pd.DataFrame(x.round(5)).add_prefix("x")).assign(sales=y.round(2))


def time_steps(path: Path) -> list[float]:
    """Return the seconds taken to read, to suggest and flag, and to prepare the file at ``path``."""
    timestamps = [time.perf_counter()]
    table = read_table(path)
    timestamps.append(time.perf_counter())
    flags(table, roles := suggest(table))
    timestamps.append(time.perf_counter())
    prepare(table, roles).task()
    return np.diff([*timestamps, time.perf_counter()]).tolist()


if __name__ == "__main__":
    CSV_DIALECTS = {
        "commas, ISO dates": {},
        "semicolons, decimal commas, 31.01.2020": {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"},
    }
    print("| Saved with | MB | Read | Suggest and flag | Prepare | In all |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        for dialect, options in CSV_DIALECTS.items():
            generate_sales().to_csv(file := Path(directory, "sales.csv"), index=False, **options)
            steps = sorted((time_steps(file) for _ in range(3)), key=sum)[1]
            seconds = " | ".join(f"{step:.2f} s" for step in (*steps, sum(steps)))
            print(f"| {dialect} | {file.stat().st_size / 2**20:.0f} | {seconds} |")
