"""Lazy initialisation of state that threads share, such as a cached trial's encoded rows."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any, Self, overload
from weakref import WeakValueDictionary

# Locks are held here, and only while a value is being computed, so that the owners of the caches stay picklable.
_locks: WeakValueDictionary[tuple[int, Hashable], threading.RLock] = WeakValueDictionary()
_registry_lock = threading.Lock()


def compute_once[Key: Hashable, Value](cache: dict[Key, Value], key: Key, compute: Callable[[], Value]) -> Value:
    """Return ``cache[key]``, calling ``compute`` if it is missing. Only threads that need the same key wait."""
    if key not in cache:
        with _registry_lock:
            lock = _locks.setdefault((id(cache), key), threading.RLock())
        with lock:
            if key not in cache:
                cache[key] = compute()
    return cache[key]


class locked_cached_property[Value](cached_property[Value]):
    """A ``cached_property`` whose getter runs once per instance, however many threads read it."""

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        assert self.attrname is not None
        return compute_once(vars(instance), self.attrname, partial(self.func, instance))
