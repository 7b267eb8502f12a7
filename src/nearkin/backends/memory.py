"""How much memory a job may take."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Any

#: Python, Numba and the libraries take about this much before any work.
_OVERHEAD = 256 << 20
_SHARE = 0.6
_UNITS = "kmgt"


def size_in_bytes(size: Any) -> int | None:
    """From 4G, 4 GB, 1.5GiB or a number of bytes. Units go by 1024, as a container's do."""
    if isinstance(size, int):
        return size if size >= 1 << 20 else None
    written = re.fullmatch(rf"(\d+(?:\.\d+)?) ?([{_UNITS}])(?:i?b)?|(\d+)", str(size).lower())
    if written and written[3]:
        return size_in_bytes(int(written[3]))
    return written and size_in_bytes(
        int(float(written[1]) * 1024 ** (1 + _UNITS.index(written[2])))
    )


def for_data(size: int | None) -> int:
    """What is left for data of `size` or, without one, of a share of what is available."""
    size = size or int(_SHARE * _available())
    return max(size - _OVERHEAD, size // 4)


def _available() -> int:
    """psutil knows the machine, and not the container or `ulimit` that this process is in."""
    import psutil

    process, limits = psutil.Process(), [psutil.virtual_memory().available]
    used = process.memory_info()
    if hasattr(psutil, "RLIMIT_AS") and (most := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(most - used.vms)
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, kind, group = line.split(":", 2)
            for folder in (Path(group), *Path(group).parents) if kind in ("", "memory") else ():
                name = "memory.limit_in_bytes" if kind else "memory.max"
                with contextlib.suppress(OSError, ValueError):
                    limit = Path(f"/sys/fs/cgroup/{kind}/{folder}/{name}").read_text()
                    limits.append(int(limit) - used.rss)
    return int(max(min(limits), _OVERHEAD))
