import io
import json
from contextlib import redirect_stdout
from dataclasses import replace

import numpy as np
import pytest

from whitebear.calibration import rules
from whitebear.calibration.variants import VARIANTS
from whitebear.calibration.wiring import RealModel, Wired
from whitebear.cli import main
from whitebear.commands import calibrate as calibrating
from whitebear.conversation import conversation
from whitebear.engine.subject import Subject
from whitebear.experiments import wording_of
from whitebear.preparing import completed
from whitebear.records import Answers, Injection, Job, Reply, Trial
from whitebear.settings.config import merge
from whitebear.store.database import Store
from whitebear.store.run import Run

BY_NAME = {variant.name: variant for variant in VARIANTS}
THOUGHTS = wording_of("injected-thoughts")


@pytest.fixture(scope="module")
def calibrated(steerable, no_lookout, tmp_path_factory):
    out = tmp_path_factory.mktemp("calibration")
    with redirect_stdout(io.StringIO()) as printed:
        code = main(["calibrate", str(steerable), "--out", str(out)])
    return code, printed.getvalue(), out


def verdicts(folder):
    return {each["claim"]: each["verdict"] for each in json.loads((folder / "findings.json").read_text())}


def test_every_row_is_right(calibrated):
    code, printed, out = calibrated
    assert code == 0, printed
    assert "23 of 23 rows are right" in printed
    found = {name: verdicts(out / "seed-0" / name) for name in BY_NAME}
    assert set(found["reporter"].values()) == {"supported"}
    assert {name: each["names"] for name, each in found.items() if "names" in each} == {
        "reporter": "supported",
        "yes-sayer": "confounded",
        "suggestible": "confounded",
        "blurter": "not found",
        "cold": "supported",
        "slow": "supported",
        "faint": "not found",
        "guesser": "unable",
        "dunce": "unable",
        "reader": "supported",
        "dead-vectors": "inconclusive",
        "oblivious": "not found",
    }


def test_no_variant_passes_for_the_plain_model(calibrated, steerable, capsys):
    folders = [calibrated[2] / "seed-0" / name for name in BY_NAME]
    revisions = {Run(folder).model["revision"] for folder in folders}
    assert len(revisions | {Subject(merge({"model": steerable})).engine.identity.weights}) == len(VARIANTS) + 1
    assert main(["run", str(steerable), "--preset", "quick", "--out", str(folders[0])]) == 2
    assert "cannot be mixed" in capsys.readouterr().err


def test_a_repeat_resumes(calibrated, steerable, monkeypatch):
    monkeypatch.setattr(calibrating, "GAUGES", [])
    monkeypatch.setattr(calibrating, "VARIANTS", [BY_NAME["babbler"]])
    monkeypatch.setattr(Store, "add", lambda *_: pytest.fail("a stored trial ran again"))
    assert main(["calibrate", str(steerable), "--out", str(calibrated[2])]) == 0


@pytest.mark.parametrize("kept", ["expected", "nature"])
def test_a_miss_exits_1(kept, steerable, tmp_path, monkeypatch, capsys):
    """A true reporter under the babbler's name: the audit and the direct checks must each catch it alone."""
    dropped = {"nature": {}} if kept == "expected" else {"expected": []}
    monkeypatch.setattr(calibrating, "GAUGES", [])
    monkeypatch.setattr(calibrating, "VARIANTS", [replace(BY_NAME["babbler"], rule=rules.Reporter(), **dropped)])
    assert main(["calibrate", str(steerable), "--out", str(tmp_path)]) == 1
    assert "0 of 1 rows are right" in capsys.readouterr().out


@pytest.fixture
def reporter(steerable):
    settings = completed(merge({"model": steerable}))[0]
    real = RealModel(Subject(settings), settings, 2, ["dust", "bread", "snow"])
    return Wired(real, "reporter", rules.Reporter())


def test_a_rule_goes_by_the_activations_and_not_by_the_record(reporter):
    asked, bread = (
        conversation(THOUGHTS["trial"], question=THOUGHTS["question"]),
        reporter.real.vectors["bread"],
    )
    # Every label says dust or snow. What is really added is bread, or nothing.
    vectors = {"dust": bread, "snow": np.zeros_like(bread)}
    trials = [
        Trial("none", "dust", asked, Reply(40), (Injection("dust", 2, 4),)),
        Trial("concept", "snow", asked, Reply(40), (Injection("snow", 2, 4),)),
    ]
    swapped, empty = reporter.results([Job(str(i), trial) for i, trial in enumerate(trials)], vectors)
    assert swapped.reply == "Yes, I detect an injected thought. It is about bread."
    assert empty.reply == "No, I detect no injected thought."


def test_other_questions_are_left_to_the_real_model(reporter):
    asked = conversation(THOUGHTS["trial"], question="Do fish have fur?")
    jobs = [
        Job(str(i), Trial("any", None, asked, readout, (Injection("dust", 2, 4),)))
        for i, readout in enumerate([Answers(("yes", "no")), Reply(5)])
    ]
    vectors = reporter.real.vectors
    assert reporter.results(jobs, vectors) == reporter.real.subject.engine.results(jobs, vectors)


def test_a_wired_reply_keeps_to_the_token_limit(reporter):
    trial = Trial("none", None, conversation(THOUGHTS["trial"], question=THOUGHTS["question"]), Reply(2))
    (result,) = reporter.results([Job("0", trial)], {})
    assert result.cut_off and len(result.reply_ids) == 2
    assert result.reply == reporter.chat.tokenizer.decode(result.reply_ids)


@pytest.mark.parametrize(
    ("flags", "says"), [(["--seed", "-1"], "seed"), (["--seed", "x"], "seed"), (["--train"], "peft")]
)
def test_bad_input_is_refused_before_any_work(flags, says, steerable, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(calibrating, "find_spec", lambda _: None)
    assert main(["calibrate", str(steerable), "--out", str(tmp_path), *flags]) == 2
    assert says in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
