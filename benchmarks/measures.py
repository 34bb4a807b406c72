"""Time and memory measurements shared by the benchmarks."""

import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil


def measure_resident_bytes(process: psutil.Process) -> int:
    """Return the summed RSS of ``process`` and its descendants. Shared libraries count once per process."""
    total = 0
    with suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total


def measure_command(command: Sequence[str]) -> tuple[float, int]:
    """Run ``command``, and return its wall time in seconds and its peak RSS in bytes."""
    started = time.perf_counter()
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, measure_resident_bytes(process))
            time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"{' '.join(command)} failed with exit status {process.returncode}.")
    return time.perf_counter() - started, peak


def measure_added_memory[T](function: Callable[[], T]) -> tuple[int, T]:
    """Call ``function``, and return this process's peak RSS increase in bytes and the result. Linux only."""

    def read_status_bytes(name: str) -> int:
        return 1024 * int(re.findall(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    Path("/proc/self/clear_refs").write_text("5")  # resets VmHWM, the peak RSS
    before = read_status_bytes("VmRSS")
    result = function()
    return read_status_bytes("VmHWM") - before, result


def time_functions(*functions: Callable[[], Any]) -> list[tuple[float, Any]]:
    """Return each function's median time in milliseconds and its last result.

    There are up to nine rounds, and none starts after four seconds. The calls are interleaved, so that background load
    affects all functions alike.
    """
    seconds: list[list[float]] = [[] for _ in functions]
    results: list[Any] = [None] * len(functions)
    while len(seconds[0]) < 9 and sum(map(sum, seconds)) < 4:
        for index, function in enumerate(functions):
            started = time.perf_counter()
            results[index] = function()
            seconds[index].append(time.perf_counter() - started)
    return [(1000 * median(durations), result) for durations, result in zip(seconds, results, strict=True)]
