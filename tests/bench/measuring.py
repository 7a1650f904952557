"""What the benchmarks share."""
import os
import time

from harness import Developer


def new_developer(root):
    images = root / "cache/agent-jail/images"
    images.mkdir(parents=True)
    (images / "debian").symlink_to(os.environ["JAIL_IMAGE"])
    dev = Developer(root, root / "cache")
    dev.new_project()
    print(f"{os.cpu_count()} processors, load {os.getloadavg()[0]:.1f}")
    return dev


def cpu_time(processes):
    # What clock_getcpuclockid() returns on Linux. It counts threads that have ended too.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in processes)


def row(title, *cells):
    print(f"{title:36}" + "".join(f"{cell:>12}" for cell in cells), flush=True)
