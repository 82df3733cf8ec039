"""The limits of this process's control groups, as containers and systemd's services have them."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from edgespec.system.sysfs import optional_number, optional_text

MEMBERSHIP = Path("/proc/self/cgroup")


def _folders(sysfs: Path, controller: str) -> Iterator[Path]:
    """Its group and those above, whose limits all apply, in cgroup v2 and v1. A container may lack any of them."""
    try:
        lines = MEMBERSHIP.read_text(errors="surrogateescape").splitlines()
    except OSError:
        lines = []
    groups = {"": "/", controller: "/"}
    groups |= {fields[1]: fields[2] for line in lines if len(fields := line.split(":", 2)) == 3}
    for controllers, path in groups.items():
        if not controllers or controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            yield from (sysfs / "fs/cgroup" / controllers / one for one in (group, *group.parents))


def cpu_quota(sysfs: Path) -> float | None:
    """How many cores' worth of time the process may take."""
    quotas = []
    for folder in _folders(sysfs, "cpu"):
        old = (optional_text(folder, name) for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
        quota, _, period = (optional_text(folder, "cpu.max") or " ".join(map(str, old))).partition(" ")
        if quota.isdecimal() and period.isdecimal() and int(period):  # no limit is "max", or -1
            quotas.append(int(quota) / int(period))
    return min(quotas, default=None)


def memory_limit(sysfs: Path) -> int | None:
    names = ("memory.max", "memory.limit_in_bytes")
    limits = (optional_number(folder, name) for folder in _folders(sysfs, "memory") for name in names)
    return min((limit for limit in limits if limit and limit > 0), default=None)
