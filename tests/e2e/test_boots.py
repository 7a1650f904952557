"""Many jails, one after another."""
import os
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, descendants, process_table, wait_for


@pytest.mark.parametrize("count", [3, pytest.param(50, marks=pytest.mark.slow)])
def test_boots_in_a_row_leave_nothing(dev, count):
    seen = set()
    for number in range(count):
        client = dev.start_in_jail(f"echo {number}; read -r _", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert client.stdout.readline() == f"{number}\n"
        seen |= set(descendants(dev.daemon()).items())
        client.communicate("\n", timeout=PATIENCE)
        assert client.returncode == 0
    assert sum(name == "qemu-system-x86" for _, name in seen) >= count

    daemon = dev.daemon()
    wait_for(lambda: not dev.leftovers() and not descendants(daemon), "the teardown")
    assert len(os.listdir(f"/proc/{daemon}/fd")) < 20
    assert not seen & {(pid, name) for pid, (_, name) in process_table().items()}
    assert str(dev.home) not in Path("/proc/self/mountinfo").read_text()
    wait_for(lambda: not dev.daemon(), "the idle daemon to exit")
    assert not list(dev.runtime.glob("*/*"))
    assert [row["outcome"] for row in dev.listing("audit") if row["operation"] == "jail.stop"] == ["succeeded"] * count
