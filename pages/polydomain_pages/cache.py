"""Thread-safe LRU caches that evict the entries derived from a user's file once that file is deleted.

Each process has its own caches and its own eviction thread, so an upload's rows also leave the workers' memory.
"""

import gc
import threading
import time
from collections.abc import Callable, Hashable
from functools import cache, wraps
from typing import Any, NamedTuple, Protocol, cast

import cachetools
from cachetools import LRUCache
from cachetools.keys import hashkey

_EVICTION_INTERVAL_SECONDS = 2


class Deletable(Protocol):
    """The origin of a cache entry: data that may be backed by a file."""

    @property
    def is_deleted(self) -> bool:
        """Whether the backing file has been deleted."""


class _Entry[Value](NamedTuple):
    origin: Deletable | None
    value: Value
    weight: int


class Cache[Value]:
    """An LRU cache whose entries' weights sum to at most ``max_weight``."""

    def __init__(self, max_weight: int) -> None:
        self._lock = threading.Lock()
        # Keys are wrapped by hashkey, which caches their hash: evict_stale_entries looks up every key.
        self._entries = LRUCache[Hashable, _Entry[Value]](max_weight, getsizeof=lambda entry: entry.weight)
        _CACHES.append(self)

    def __getitem__(self, key: Hashable) -> Value:
        with self._lock:
            return self._entries[hashkey(key)].value

    def get_value(self, key: Hashable) -> Value | None:
        """Return the value stored under ``key``, or ``None``."""
        try:
            return self[key]
        except KeyError:
            return None

    def store_value(self, key: Hashable, origin: Deletable | None, value: Value, weight: int = 1) -> Value:
        """Store and return ``value``, derived from ``origin``. It is not stored if ``weight`` exceeds the capacity."""
        _start_eviction_thread()
        key = hashkey(key)
        with self._lock:
            self._entries.pop(key, None)
            if weight <= self._entries.maxsize:
                self._entries[key] = _Entry(origin, value, weight)
        return value

    def evict_stale_entries(self) -> bool:
        """Evict the entries whose origin is deleted, and return whether there were any."""
        with self._lock:
            # LRUCache's own lookup would count as a use, and so reorder the entries.
            key_origins = [(key, cachetools.Cache.__getitem__(self._entries, key).origin) for key in self._entries]
            origins_by_id = {id(origin): origin for _, origin in key_origins if origin}
            deleted_ids = {origin_id for origin_id, origin in origins_by_id.items() if origin.is_deleted}
            for key, origin in key_origins:
                if id(origin) in deleted_ids:
                    del self._entries[key]
        return bool(deleted_ids)


_CACHES: list[Cache[Any]] = []


def evict_stale_entries() -> None:
    """Evict stale entries from every cache, and collect garbage if there were any."""
    had_stale_entries = [instance.evict_stale_entries() for instance in _CACHES]
    if any(had_stale_entries):
        gc.collect()


@cache
def _start_eviction_thread() -> None:
    def run_eviction_loop() -> None:
        while True:
            time.sleep(_EVICTION_INTERVAL_SECONDS)
            evict_stale_entries()

    threading.Thread(target=run_eviction_loop, daemon=True).start()


def cache_until_deleted[Function: Callable[..., Any]](maxsize: int) -> Callable[[Function], Function]:
    """Like ``lru_cache``, for a function of positional arguments whose first is the ``Deletable`` origin."""

    def decorate_function(function: Function) -> Function:
        results: Cache[Any] = Cache(maxsize)

        @wraps(function)
        def call_cached(*arguments: Any) -> Any:
            try:
                return results[arguments]
            except KeyError:
                pass
            return results.store_value(arguments, arguments[0], function(*arguments))

        return cast(Function, call_cached)

    return decorate_function
