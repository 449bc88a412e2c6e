from pathlib import Path

import planted
import pytest

import whitebear

EXAMPLE = Path(__file__).parents[1] / "examples" / "how_strong.py"


def test_the_documented_example_recovers_a_planted_effect(tmp_path, monkeypatch):
    def answers(self, trial, rng):
        right = 0.9 if trial.arm == "report" else 0.5
        return [right, 1 - right][:: -1 if trial.tags["right"] else 1]

    monkeypatch.setattr(planted.Planted, "answers", answers)
    (finding,) = planted.run(tmp_path, planted.Nature(), experiments=str(EXAMPLE)).findings
    assert (finding.experiment, finding.verdict, finding.estimate) == (
        "how-strong",
        "supported",
        pytest.approx(0.4),
    )
    assert "Accuracy by question" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(whitebear.InputError, match="--experiments"):
        whitebear.grade(tmp_path)
    assert whitebear.grade(tmp_path, own=[str(EXAMPLE)]).findings == [finding]


def test_the_docs_show_the_example_as_it_is():
    text = EXAMPLE.read_text("utf-8")
    assert text in (EXAMPLE.parents[1] / "docs" / "extending.md").read_text("utf-8")
    assert len(text.splitlines()) < 60
