"""Keep the garbage collector away from imported libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def freeze_new_objects() -> Iterator[None]:
    """Pause garbage collection during the body, then exclude all existing objects from later collections.

    Collections would take a quarter of the time of importing torch and pandas, and would traverse them again at exit.
    """
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
