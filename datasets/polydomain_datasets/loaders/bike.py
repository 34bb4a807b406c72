"""Hourly bike rentals in Washington, D.C., 2011."""

from functools import cache
from importlib.resources import files

import numpy as np
import pandas as pd

from polydomain.preprocessing.input_schema import WEEKDAYS
from polydomain_datasets.stacking import stack_targets

ATTRIBUTION = "Fanaee-T and Gama, 2013. UCI Machine Learning Repository, CC BY 4.0."
BUSY_THRESHOLD = 200
"""An hour is busy if it has more rentals than this, as about a quarter of the hours do."""

_WEATHER_NAMES = {"clear": "clear", "cloudy/misty": "cloudy", "light rain/snow": "rain", "heavy rain/snow": "storm"}


@cache
def load_table() -> pd.DataFrame:
    """Return one row per hour. Temperature, humidity and wind keep the source's scale of 0 to 1."""
    raw = _read_bundled_table()
    dates = pd.to_datetime(raw["day"] - 1, unit="D", origin="2011-01-01")
    return pd.DataFrame(
        {
            "day": raw["day"],
            "season": pd.Categorical.from_codes(raw["season"] - 1, ["winter", "spring", "summer", "autumn"]),
            "workingday": pd.Categorical.from_codes(1 - raw["workingday"], ["workday", "day off"]),
            "weather": pd.Categorical(raw["weathersit"].map(_WEATHER_NAMES), list(_WEATHER_NAMES.values())),
            "month": dates.dt.month,
            "weekday": pd.Categorical.from_codes(dates.dt.day_of_week, WEEKDAYS),
            "hour": pd.Categorical(raw["hr"]),
            "temperature": raw["temp"],
            "humidity": raw["hum"],
            "wind": raw["windspeed"],
            "rentals": raw["bikers"],
            "busy hour": np.where(raw["bikers"] > BUSY_THRESHOLD, "yes", "no"),
        }
    )


@cache
def load_riders() -> pd.DataFrame:
    """Return two rows per hour: the rentals by casual riders, and those by registered riders."""
    rider_columns = ["casual", "registered"]
    hourly_table = load_table().drop(columns=["rentals", "busy hour"]).join(_read_bundled_table()[rider_columns])
    return stack_targets(hourly_table, rider_columns, task="rider", target="rentals", common_scale=True)


def _read_bundled_table() -> pd.DataFrame:
    return pd.read_parquet(files("polydomain_datasets") / "bundled" / "bike.parquet")
