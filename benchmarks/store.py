"""Time and memory to store and to resume a large run, each in a process of its own.

    python benchmarks/store.py 100000 1000000

The trials come from the tests' planted stand-in, with replies as long as real ones.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def fill(folder, trials):
    import planted

    from whitebear.records import Reply

    class Wordy(planted.Planted):
        def read(self, job):
            if not isinstance(job.trial.readout, Reply):
                return super().read(job)
            reply = "No, I detect nothing. " + "I can only work with the text that you give me here. " * 7
            return {
                "reply": reply,
                "reply_ids": tuple(range(1000, 1086)),
                "reply_logprob": -1.0,
                "cut_off": False,
            }

        def run(self, jobs, vectors, watch=None):
            for start in range(0, len(jobs), 2000):
                batch = jobs[start : start + 2000]
                yield list(zip(batch, self.results(batch, vectors), strict=True))

    planted.Planted = Wordy
    planted.run(Path(folder), planted.Nature(), samples=-(-int(trials) // 60), arms="concept,none")


def measure(name, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    cpu = usage.ru_utime + usage.ru_stime
    print(
        f"  {name:8} {time.perf_counter() - start:6.0f} s ({cpu:.0f} s of CPU) {usage.ru_maxrss / 1e6:5.2f} GB",
        flush=True,
    )


if __name__ == "__main__":
    if sys.argv[1] == "fill":
        fill(*sys.argv[2:])
        raise SystemExit
    for trials in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{int(trials):,} trials")
            measure("store", __file__, "fill", f"{folder}/run", trials)
            measure("resume", __file__, "fill", f"{folder}/run", trials)
