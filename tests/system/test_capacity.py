import os

import pytest

from jaxforge.system import capacity

HOSTS = {
    "Slurm on v2": (
        "0::/system.slice/job_7/step_0",
        {
            "system.slice/job_7/step_0/memory.max": "max",
            "system.slice/job_7/step_0/cpu.max": "max 100000",
            "system.slice/job_7/memory.max": "4096",
            "system.slice/job_8/memory.max": "1024",
            "system.slice/memory.max": "8192",
            "system.slice/cpu.max": "250000 100000",
        },
    ),
    "Slurm on v1": (
        "5:memory:/slurm/job_7\n3:cpu,cpuacct:/slurm\n1:name=systemd:/a:b\n0::/",
        {
            "memory/memory.limit_in_bytes": "9223372036854771712",
            "memory/slurm/job_7/memory.limit_in_bytes": "4096",
            "cpu,cpuacct/cpu.cfs_quota_us": "-1",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
            "cpu,cpuacct/slurm/cpu.cfs_quota_us": "300000",
            "cpu,cpuacct/slurm/cpu.cfs_period_us": "100000",
        },
    ),
    "a container": ("0::/docker/ab12", {"memory.max": "4096", "cpu.max": "300000 100000"}),
}


@pytest.mark.parametrize("host", HOSTS)
def test_the_tightest_limit_of_the_groups_above_this_process_holds(tmp_path, monkeypatch, host):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    assert capacity.cores(tmp_path) == 64 and capacity.memory(tmp_path) > 8192
    groups, limits = HOSTS[host]
    tree = {f"sys/fs/cgroup/{name}": text for name, text in limits.items()}
    for name, text in (tree | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (capacity.cores(tmp_path), capacity.memory(tmp_path)) == (3, 4096)
