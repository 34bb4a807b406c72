"""Check that enough memory is available before a large allocation."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from polydomain.errors import InputError

_MIN_CHECKED_BYTES = 32 * 2**20
"""Smaller allocations are not checked, because querying the system would take longer than the operation."""
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""By controller (cgroup v2, then v1): the limit file, the usage file and the memory.stat key of reclaimable cache."""


def require_memory(required_bytes: float, operation: str, advice: str = "") -> None:
    """Raise an ``InputError`` that names ``operation`` and gives ``advice``, unless ``required_bytes`` are free."""
    if required_bytes > _MIN_CHECKED_BYTES and required_bytes > (available_bytes := get_available_memory()):
        sizes = (
            f"about {required_bytes / 2**30:,.1f} GB of memory, but {max(available_bytes, 0) / 2**30:,.1f} GB is free"
        )
        raise InputError(f"{operation} needs {sizes}. {advice}".strip())


def get_available_memory() -> int:
    """Return the bytes that this process can allocate: the minimum over the machine, cgroups and ``ulimit -v``."""
    process = psutil.Process()
    available_bytes = [psutil.virtual_memory().available, *_iter_cgroup_available_bytes()]
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        available_bytes.append(limit - process.memory_info().vms)
    return min(available_bytes)


def _iter_cgroup_available_bytes(
    membership_file: Path = Path("/proc/self/cgroup"), root: Path = _CGROUP_ROOT
) -> Iterator[int]:
    """Yield the available bytes of this process's cgroup and of each ancestor. psutil ignores cgroup limits."""
    for line in membership_file.read_text().splitlines() if membership_file.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _CGROUP_FILES:
            limit_file, usage_file, cache_key = _CGROUP_FILES[controller]
            for path in (Path(group), *Path(group).parents):
                directory = root / controller / path.relative_to("/")
                with suppress(OSError, ValueError):  # no such file, or the limit is "max"
                    statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
                    limit_bytes = int((directory / limit_file).read_text())
                    used_bytes = int((directory / usage_file).read_text())
                    yield limit_bytes - used_bytes + int(statistics.get(cache_key, 0))
