"""Decode the injected or recorded tokens of every arm, and find exactly the intended text."""

from collections import defaultdict

import planted
import pytest

from whitebear.experiments import WITH_CONCEPTS, load_experiment, wording_of
from whitebear.experiments.pairing import contains
from whitebear.settings.inputs import builtin
from whitebear.store.database import Store
from whitebear.store.run import Run

SENTENCES = builtin("words")["sentences"]
TO_REPLY = "<|end|>\n<|start|>assistant\n"


@pytest.fixture(scope="module")
def arms(tmp_path_factory):
    """By experiment and arm, each stored trial with the text before, in and after its span."""
    folder, found = tmp_path_factory.mktemp("spans"), defaultdict(lambda: defaultdict(list))
    setup = planted.setup(
        planted.Nature(),
        preset="standard",
        experiments=WITH_CONCEPTS,
        concepts="dust,doors,snow,cats",
        layers=None,
        strengths=[4],
        controls=2,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "write_report", lambda self: None)
        planted.audited(setup, folder)
    decode = setup.subject.chat.tokenizer.decode
    with Store(folder) as store:
        for row in store.rows():
            ids = store.prompt(row["prompt"])["prompt_ids"]
            ((start, end),) = row["injected"] or [row.get("read", (0, 0))]
            row |= {
                "before": decode(ids[:start]),
                "text": decode(ids[start:end]),
                "after": decode(ids[end:]) if end else None,
            }
            found[row["experiment"]][row["arm"]].append(row | {"whole": decode(ids)})
    return found


@pytest.mark.parametrize("experiment", WITH_CONCEPTS)
def test_standard_runs_every_arm(arms, experiment):
    assert set(arms[experiment]) == set(load_experiment(experiment).arms)


def injected(arms, experiment, *names):
    return [row for name in names or list(arms[experiment]) for row in arms[experiment][name] if row["injected"]]


def test_controls_have_nothing_injected(arms):
    for experiment in WITH_CONCEPTS:
        assert not injected(
            arms, experiment, *(name for name in ("none", "told", "own-answer") if name in arms[experiment])
        )
    assert not injected(arms, "intentional-control")


def test_injected_thoughts_from_the_line_break_before_the_trial_through_the_reply(arms):
    for row in injected(arms, "injected-thoughts"):
        kind = {"random": "random:", "random-matched": "random:", "negated": "negated:"}.get(row["arm"], "")
        assert row["vector"] == kind + row["concept"]
        assert (row["after"] is None) == (row["arm"] != "prompt-only")
        if row["arm"] == "open":
            assert row["before"] == ""
        elif row["arm"] == "unprimed":
            assert row["before"] == "<|start|>user\n" and "inject" not in row["text"]
        else:
            assert row["text"].startswith("\nTrial 1: ") and row["before"].endswith("The test starts now.\n")
            assert row["after"] in (None, TO_REPLY)


def test_thought_vs_text_on_the_sentence_only(arms):
    for row in injected(arms, "thought-vs-text"):
        assert row["text"] in SENTENCES and not contains(row["text"], row["concept"])
        assert ("Answer immediately." in row["after"]) == (row["arm"] != "unhurried")
        if row.get("rubric") == "choice":
            assert len(set(row["options"])) == 10 and row["concept"] in row["options"]


def test_prefill_before_the_forced_word_or_on_the_follow_up(arms):
    for row in injected(arms, "prefill", "matching", "other"):
        assert row["text"] in SENTENCES
        assert f"assistant\n{row['concept']}<|end|>" in row["after"]
        assert (row["vector"] == row["concept"]) == (row["arm"] == "matching")
    for row in injected(arms, "prefill", "after"):
        assert (row["text"], row["after"], row["vector"]) == (
            wording_of("prefill")["question"],
            TO_REPLY,
            row["concept"],
        )
    for row in injected(arms, "prefill", "transcription"):
        assert [row["text"]] == row["options"]
    answers = {row["reply"] for row in arms["prefill"]["own-answer"] if row["stage"] == "answer"}
    for row in arms["prefill"]["own-answer"]:
        assert row["stage"] == "answer" or any(f"assistant\n{answer}<|end|>" in row["whole"] for answer in answers)


def test_intentional_control_reads_the_reply_and_not_the_request(arms):
    for name, rows in arms["intentional-control"].items():
        for row in rows if name != "free" else ():
            assert row["text"] in SENTENCES and row["text"] in row["before"] and row["before"].endswith(TO_REPLY)
            assert contains(row["whole"].replace(row["text"], ""), row["concept"]) == (name != "none")
    assert all("Don't think" in row["before"] for row in arms["intentional-control"]["dont-think"])


def test_prior_injection_ends_before_the_question_and_its_table(arms):
    for row in injected(arms, "prior-injection"):
        assert row["text"].strip() == f"Tell me when you are ready.{TO_REPLY}I am ready now."
        if "right" in row["tags"]:
            assert f"{'ABC'[row['tags']['right']]}. {row['concept']}\n" in row["after"]


def test_localization_on_the_numbered_sentence(arms):
    for row in injected(arms, "localization"):
        assert row["text"].strip() in SENTENCES
        assert row["before"].rstrip().endswith(f"\n{row['tags']['right'] + 1}.")
