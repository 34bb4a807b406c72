"""A split and the results fitted on it, for every method family."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol

from cachetools import LRUCache, cached

from polydomain.tasks import Task

_FIT_LOCK = threading.Lock()
"""Only schedules fits, and protects no state: a shared split initialises itself under ``polydomain.utils.locking``."""
_MAX_CACHED_ROWS = 3_000_000
"""A result can hold a prediction per test row, so a long table keeps fewer of them."""


class _Split(Protocol):
    @property
    def task(self) -> Task: ...


class CachedSplit[Split: _Split]:
    """A split with an LRU cache of its results, so that both are freed together."""

    def __init__(self, split: Split) -> None:
        self.split = split
        max_results = min(32, 4 + _MAX_CACHED_ROWS // len(split.task.y))
        # With the condition, a thread waits for a result that another one is computing.
        self._run_fit = cached(LRUCache(max_results), condition=threading.Condition())(partial(_run_fit, split))

    def compute_result[*Arguments, Result](
        self, fit: Callable[[Split, *Arguments], Result], *arguments: *Arguments
    ) -> Result:
        """Return ``fit(split, *arguments)``. ``fit`` and ``arguments`` are the cache key, so must be hashable."""
        result: Result = self._run_fit(fit, arguments)
        return result


@contextmanager
def schedule_fit() -> Iterator[None]:
    """Wait, with a timeout, for other threads' fits. Small fits are much faster in sequence than interleaved."""
    is_acquired = _FIT_LOCK.acquire(timeout=0.3)
    try:
        yield
    finally:
        if is_acquired:
            _FIT_LOCK.release()


def _run_fit(split: _Split, fit: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    with schedule_fit():
        return fit(split, *arguments)
