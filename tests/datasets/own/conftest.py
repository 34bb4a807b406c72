import itertools

import numpy as np
import pandas as pd
import pytest

from polydomain_datasets.own import Reading, read_table


@pytest.fixture
def read_content(tmp_path):
    """Read text, bytes or a DataFrame as if it were a user's file."""
    file_numbers = itertools.count()

    def write_and_read(content, **options):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path = tmp_path / f"{next(file_numbers)}.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, name="mine.csv", reading=Reading(**options))

    return write_and_read


@pytest.fixture
def shops():
    """Sales whose slope in the price differs by store."""
    rng, row_count = np.random.default_rng(0), 240
    store, price = rng.integers(3, size=row_count), rng.uniform(-50, 2500, row_count).round(2)
    return pd.DataFrame(
        {
            "store": np.array(["Zürich", "São Paulo", "Köln"])[store],
            "day": pd.date_range("2024-01-01", periods=row_count, freq="31h"),
            "kind": rng.choice(["food", "toys, games", 'the "best"; really'], row_count),
            "aisle": rng.choice(["01", "1", "10"], row_count),
            "open": rng.random(row_count) < 0.7,
            "price": np.where(rng.random(row_count) < 0.05, np.nan, price),
            "sales": np.rint(3000 + price * (store - 1) + rng.normal(0, 100, row_count)).astype(int),
        }
    )
