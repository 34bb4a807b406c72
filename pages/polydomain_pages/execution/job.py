"""The interface of a cacheable job, and its thread limit."""

from collections.abc import Hashable
from functools import cache
from typing import Any, Protocol

import torch
from threadpoolctl import threadpool_limits

from polydomain_pages.scenario.data_config import DataConfig


@cache
def use_one_thread() -> None:
    """Limit torch and BLAS to one thread: small fits gain nothing from more, and results depend on the count."""
    torch.set_num_threads(1)
    threadpool_limits(1)


class Job(Hashable, Protocol):
    """A slow computation as an immutable, picklable value: it is its own cache key, and can be sent to a worker."""

    @property
    def data_config(self) -> DataConfig | None:
        """The data that the job reads, whose deletion evicts the result; ``None`` if it loads a dataset itself."""

    @property
    def batch_key(self) -> Hashable:
        """Jobs with equal keys share their preprocessed rows, so they run in one batch."""

    def compute_result(self) -> Any:
        """Run the job, and return a result that is small enough to pass between processes."""
