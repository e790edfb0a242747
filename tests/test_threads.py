"""The default number of threads keeps to a cgroup's quota."""

import math

import pytest

from facesweep import threads
from facesweep.options import thread_count

V1, V2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "root", "filesystem", "files", "cores"),
    [
        ("0::/", "/", V2, {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", "/", V2, {"cpu.max": "max 100000"}, math.inf),
        ("0::/a/b/c", "/", V2, {"a/cpu.max": "100000 50000", "a/b/cpu.max": "max 9", "a/b/c/cpu.max": "30 10"}, 2),
        ("0::/a/b:c", "/", V2, {"a/cpu.max": "40 10", "a/b:c/cpu.max": "5 10", "a/other/cpu.max": "1 10"}, 0.5),
        ("0::/../other", "/", V2, {"cpu.max": "1 1"}, math.inf),
        ("0::/", "/", V2, {"cpu.max": ""}, math.inf),
        ("4:cpu,cpuacct:/docker/1\n3:cpuset:/\n0::/", "/docker/1", V1, version_1(".", 300_000), 3),
        ("4:cpu,cpuacct:/pod/a/b", "/pod", V1, version_1("a", 200_000) | version_1("a/b", -1), 2),
        ("4:cpu,cpuacct:/", "/", V1, version_1(".", -1), math.inf),
        ("4:cpu,cpuacct:/a", "/b", V1, version_1(".", 100_000), math.inf),
        ("4:cpu:/\n3:cpuset:/", "/", "cgroup cgroup rw,cpuset", version_1(".", 100_000), math.inf),
    ],
)
def test_the_quota_is_the_least_of_a_group_and_its_ancestors(tmp_path, groups, root, filesystem, files, cores):
    mount = tmp_path / "control groups"
    for name, text in files.items():
        if ":" in name and mount.drive:
            pytest.skip("a name cannot hold a colon here")
        (mount / name).parent.mkdir(parents=True, exist_ok=True)
        (mount / name).write_text(f"{text}\n")
    place = mount.as_posix().replace(" ", r"\040")
    (tmp_path / "cgroup").write_text(groups + "\n")
    (tmp_path / "mountinfo").write_text(
        f"1 0 8:1 / / rw - ext4 a rw\n2 1 0:3 {root} {place} rw shared:4 - {filesystem}\n"
    )
    assert threads.cpu_quota(tmp_path) == cores


def test_a_system_without_cgroups_has_no_quota(tmp_path):
    assert threads.cpu_quota(tmp_path) == math.inf


@pytest.mark.parametrize(("quota", "count"), [(0.2, 1), (2.5, 3), (100, 8), (math.inf, 8)])
def test_the_quota_limits_only_the_default(monkeypatch, quota, count):
    monkeypatch.setattr(threads.os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    assert (thread_count(None), thread_count(5)) == (count, 5)
