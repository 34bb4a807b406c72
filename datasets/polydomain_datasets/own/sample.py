"""A small sample CSV file that demonstrates the reader."""

import pandas as pd

from polydomain_datasets.loaders import bike

SAMPLE_NAME = "bike-rentals-2011.csv"


def sample_csv() -> bytes:
    """Return every seventh hour of the bike rentals, with an ID, dates, text and two columns that sum to the target."""
    hours = bike.load_table()
    riders = bike.load_riders().pivot(index="row", columns="rider", values="rentals")
    timestamps = pd.to_datetime(
        (hours["day"].astype(int) - 1) * 24 + hours["hour"].astype(int), unit="h", origin="2011"
    )
    features = hours[["season", "workingday", "weather", "temperature", "humidity", "wind"]]
    table = pd.concat([timestamps.rename("time"), features, riders, hours["rentals"]], axis=1).iloc[::7]
    csv_text = table.set_axis(range(1, len(table) + 1)).to_csv(index_label="id", lineterminator="\n")
    return f'"Bike rentals in Washington, D.C. {bike.ATTRIBUTION}"\n\n{csv_text}'.encode()
