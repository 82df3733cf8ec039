import platform
import subprocess
import sys

import pytest

# In a process of its own, since what glibc keeps depends on all that was freed before.
SCRIPT = """
import mmap, pathlib, threading
from edgespec.system.native import release_thread_heap

def resident_megabytes():
    return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE >> 20

def work():
    kept = [b"k" * 300_000 for _ in range(9)][::2]
    len(b"x" * size)
    before = resident_megabytes()
    release_thread_heap()
    print(before - resident_megabytes(), set(kept) == {b"k" * 300_000})

size = 24 << 20
len(b"x" * (size + 1_000_000))  # after which glibc takes smaller blocks from its heaps
threading.Thread(target=work).start()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc has these heaps")
def test_what_a_thread_freed_goes_back_to_the_system_and_what_it_holds_is_kept():
    released, is_kept = subprocess.check_output([sys.executable, "-c", SCRIPT], env={}, text=True).split()
    assert (int(released) >= 12, is_kept) == (True, "True"), released
