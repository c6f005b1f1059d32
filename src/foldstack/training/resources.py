"""The cores and the memory that this process may really use."""

import os
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def _numbers(path: Path) -> list[int]:
    """Empty where the file is absent or sets no limit."""
    try:
        values = [int(word) for word in path.read_text().split()]
    except (OSError, ValueError):
        return []
    return values if all(value > 0 for value in values) else []


def usable_cores(cgroup: Path = _CGROUP) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _numbers(cgroup / "cpu.max") or _numbers(cgroup / "cpu/cpu.cfs_quota_us") + _numbers(
        cgroup / "cpu/cpu.cfs_period_us"
    )
    return min(cores, max(1, round(quota[0] / quota[1]))) if len(quota) == 2 else cores


def usable_memory(cgroup: Path = _CGROUP) -> int:
    import psutil

    limits = _numbers(cgroup / "memory.max") or _numbers(cgroup / "memory/memory.limit_in_bytes")
    own = psutil.Process().memory_info().rss
    return int(min([psutil.virtual_memory().available, *(limit - own for limit in limits)]))
