"""macOS and Windows aren't run here: their answers are those that their makers document for these machines."""

import ctypes
import sys
from types import SimpleNamespace

import pytest

from edgespec.system import cgroups, machine


@pytest.fixture
def in_cgroup(tmp_path, monkeypatch):
    def enter(membership, files):
        for name, content in files.items():
            path = tmp_path / "fs/cgroup" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{content}\n")
        (tmp_path / "membership").write_text(membership)

    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setenv("EDGESPEC_SYSFS", str(tmp_path))
    monkeypatch.setattr(machine, "usable_cpus", lambda: set(range(6)))
    monkeypatch.setattr(sys, "platform", "linux")
    return enter


SERVICE = "0::/system.slice/edgespec.service\n"
V1 = "5:memory:/docker/1f\n4:cpuset:/other\n3:cpu,cpuacct:/docker/1f\n0::/\n"


def v1_quota(folder, quota):
    return {f"cpu,cpuacct/{folder}/cpu.cfs_quota_us": quota, f"cpu,cpuacct/{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/\n", {"cpu.max": "max 100000"}, 6),
        ("0::/\n", {"cpu.max": "250000 100000"}, 2),
        ("0::/\n", {"cpu.max": "20000 100000"}, 1),
        ("0::/\n", {"cpu.max": "6400000 100000"}, 6),
        ("", {"cpu.max": "100000 0"}, 6),
        (SERVICE, {"system.slice/edgespec.service/cpu.max": "400000 100000", "system.slice/cpu.max": "30 10"}, 3),
        (SERVICE, {"user.slice/cpu.max": "100000 100000"}, 6),
        (V1, v1_quota("docker/1f", -1) | v1_quota("docker", 200_000), 2),
        (V1, v1_quota(".", 300_000), 3),  # Docker mounts the container's own group as the root
        (V1, v1_quota("docker/1f", -1), 6),
    ],
)
def test_threads_follow_the_tightest_cpu_quota(in_cgroup, membership, files, threads):
    in_cgroup(membership, files)
    assert machine.default_threads() == threads


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc/meminfo")
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/\n", {"memory.max": 7_000_000}),
        (SERVICE, {"system.slice/edgespec.service/memory.max": 7_000_000, "system.slice/memory.max": "max"}),
        (SERVICE, {"system.slice/edgespec.service/memory.max": 9_000_000, "system.slice/memory.max": 7_000_000}),
        (V1, {"memory/docker/1f/memory.limit_in_bytes": 7_000_000, "memory/memory.limit_in_bytes": 2**63 - 4096}),
    ],
)
def test_memory_follows_the_tightest_limit(in_cgroup, membership, files):
    in_cgroup(membership, files)
    assert machine.memory_bytes() == (7_000_000, 7_000_000)


@pytest.mark.parametrize(
    ("answers", "threads"),
    [({b"hw.perflevel0.physicalcpu": 4, b"hw.physicalcpu": 8}, 4), ({b"hw.physicalcpu": 2}, 2)],
    ids=["M1", "Intel on macOS 11"],
)
def test_a_mac_uses_its_performance_cores(monkeypatch, answers, threads):
    def sysctlbyname(name, value, *_):
        value[0] = answers.get(name, 99)
        return 0 if name in answers else -1

    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(sysctlbyname=sysctlbyname))
    assert machine.default_threads() == threads


def test_windows_uses_physical_cores(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setitem(sys.modules, "psutil", SimpleNamespace(cpu_count=lambda logical: 12 if logical else 6))
    assert machine.default_threads() == 6
