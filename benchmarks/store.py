"""Time and memory to store and to resume a large run, each in a process of its own.

    python benchmarks/store.py FOLDER 1000000

The run is made once and kept. Its trials come from the tests' planted stand-in, with replies as long as real ones.
"""

import sys
from pathlib import Path

from child import measured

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


if __name__ == "__main__":
    if sys.argv[1] == "fill":
        fill(*sys.argv[2:])
    else:
        folder, trials = sys.argv[1:]
        for step in ["resume"] if Path(folder).exists() else ["store", "resume"]:
            print(f"{step}: {measured(__file__, 'fill', folder, trials)}", flush=True)
