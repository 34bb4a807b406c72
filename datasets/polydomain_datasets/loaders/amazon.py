"""Amazon reviews of four kinds of product."""

from functools import cache

import numpy as np
import pandas as pd

from polydomain_datasets.downloads import manifest
from polydomain_datasets.stacking import stack_rows

PRODUCTS = ("books", "DVDs", "electronics", "kitchen")


@cache
def load_table() -> pd.DataFrame:
    """Return one row per review."""
    from scipy.io import loadmat

    files = {
        product: loadmat(download.fetch_path()) for product, download in zip(PRODUCTS, manifest.AMAZON, strict=True)
    }
    return stack_rows(
        "product", {product: _build_review_table(file["fts"], file["labels"]) for product, file in files.items()}
    )


def _build_review_table(terms: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(terms).add_prefix("term ").assign(sentiment=np.where(labels.ravel(), "positive", "negative"))
