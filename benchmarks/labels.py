"""How blind labels move a rate and its interval, in seeded simulation: python benchmarks/labels.py [RUNS]"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from labelled import GRADERS, simulate

if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| grader | labels | bias | coverage | width |\n| --- | --- | --- | --- | --- |")
    for name in GRADERS:
        for labels in (0, 5, 15, 30, 60, 120):
            found = simulate(name, labels, runs)
            print(f"| {name} | {labels} | {found.bias:+z.1%} | {found.coverage:.1%} | {found.width:.1%} |")
