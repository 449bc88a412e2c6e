"""Time and peak memory of a Python process of its own. A child inherits its parent's peak, so keep the parent small."""

import os
import subprocess
import sys
import time


def measured(*arguments):
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    cpu = usage.ru_utime + usage.ru_stime
    return f"{time.perf_counter() - began:.1f} s, {cpu:.1f} s of CPU, peak {usage.ru_maxrss / 1024:.0f} MB"
