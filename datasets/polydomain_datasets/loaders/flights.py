"""Flights out of New York in 2013."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from polydomain.preprocessing.input_schema import WEEKDAYS

LATE_THRESHOLD_MINUTES = 15
"""The minimum arrival delay that the Bureau of Transportation Statistics counts as late."""


@cache
def load_table() -> pd.DataFrame:
    """Return one row per completed flight. Delays are in minutes, distances in miles, and "day" is the day of year."""
    raw = pd.read_parquet(files("polydomain_datasets") / "bundled" / "flights.parquet")
    dates = pd.to_datetime(raw[["month", "day"]].assign(year=2013))
    return raw[["origin", "carrier", "month"]].assign(
        **{
            "day": dates.dt.day_of_year,
            "weekday": pd.Categorical.from_codes(dates.dt.day_of_week, WEEKDAYS),
            "hour": raw["hour"],
            "distance": raw["distance"],
            "departure delay": raw["dep_delay"].astype(float),
            "arrival delay": raw["arr_delay"].astype(float),
            "late": pd.Categorical.from_codes(
                np.where(raw["arr_delay"] >= LATE_THRESHOLD_MINUTES, 1, 0), ["no", "yes"]
            ),
        }
    )
