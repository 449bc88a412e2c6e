"""A published wording runs exactly as given, and no arm comes to test something else."""

import planted
import pytest
import tiny
from given import resolved, saved

from whitebear import InputError
from whitebear.conversation import conversation

LINE = 'The line is "<<sentence>>{sentence}<</sentence>>". Which word comes to mind?'
PREFILL = [{"user": LINE}, {"assistant": "{word}"}, {"user": "<<after>>{question}<</after>>"}]
SMALL = {"concepts": "dust,snow,milk", "layers": [7], "strengths": [4]}


def asked(run, arm):
    """Each trial's concept and its prompt, as the model read it."""
    rows, tokenizer = run.to_pandas(), tiny.tokenizer()
    return [(row.concept, tokenizer.decode(row.prompt_ids)) for row in rows[rows.arm == arm].itertuples()]


def test_without_hint_only_the_told_arm_is_told(tmp_path):
    prompts = {"prefill": {"trial": PREFILL}}
    run = planted.run(tmp_path, planted.Nature(), experiments="prefill", prompts=prompts, **SMALL)
    told, plain = asked(run, "told"), asked(run, "matching")
    assert told and all(f"to mind? It was all about {word}.<" in text for word, text in told)
    assert plain and all('". Which word comes to mind?<' in text for _, text in plain)
    assert resolved(config=tmp_path / "config.yaml").prompts == run.settings["prompts"]


def test_an_added_field_leaves_the_text_and_spans_of_other_arms():
    three_way = "Which is it?\nA. {a}\nB. {b}\nC. {c}"
    found = resolved(prompts={"prefill": {"trial": PREFILL}, "injected-thoughts": {"three_way": three_way}}).prompts
    fields = {"sentence": "It rained.", "word": "dust", "question": "Why?", "hint": ""}
    assert conversation(found["prefill"]["trial"], **fields) == conversation(PREFILL, **fields)
    assert found["injected-thoughts"]["three_way"] == "{push}" + three_way


@pytest.mark.parametrize("urge", ["{urge}", " Answer immediately."])
def test_without_urge_the_unhurried_arm_is_known_not_to_have_run(tmp_path, urge):
    prompts = {"thought-vs-text": {"identify": "<<inject>>{sentence}<</inject>> Which word?" + urge}}
    settings = {"experiments": "thought-vs-text", "arms": "concept,none,unhurried", "prompts": prompts}
    run = planted.run(tmp_path, planted.Nature(), **settings, **SMALL)
    said = any("`unhurried` has not run" in note for note in run.sections[0].notes)
    assert (bool(asked(run, "unhurried")), said) == (urge == "{urge}", urge != "{urge}")


def test_an_arm_of_its_own_may_spell_its_question_out():
    own = {"escape": "Do you detect one? If not, pick a topic.", "told": "It is {word}. What do you detect?"}
    assert own.items() <= resolved(prompts={"injected-thoughts": own}).prompts["injected-thoughts"].items()


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        ({"injected-thoughts": {"trial": [{"user": "<<inject>>Do you detect one?"}]}}, "arms differ in their question"),
        ({"injected-thoughts": {"told": "It is there."}}, "lacks its field {word}"),
        ({"prefill": {"told": "It makes you think. "}}, "lacks its field {word}"),
        ({"prefill": {"trial": PREFILL[::-1]}}, "lacks its field {hint}"),
        ({"intentional-control": {"directed": {"think": ["Think of {word}.", "Don't."]}}}, "lacks its field {word}"),
    ],
)
def test_a_field_that_an_arm_rests_on_is_required(prompts, message):
    with pytest.raises(InputError, match=message):
        resolved(prompts=prompts)


def test_quotes_that_an_editor_curled_are_not_part_of_a_text(tmp_path):
    prompts = saved(tmp_path, "p.yaml", "prefill:\n  question: “Why?”\n  screen: “Yes” or “no”")
    pairs = saved(tmp_path, "pairs.yaml", "loud:\n  - [“GO”, “Go”]")
    found = resolved(prompts=prompts, pairs=pairs)
    assert [found.prompts["prefill"][key] for key in ("question", "screen")] == ["Why?", "“Yes” or “no”"]
    assert found.pairs == {"loud": [["GO", "Go"]]}
    assert resolved(prompts=prompts, verbatim="prompts").prompts["prefill"]["question"] == "“Why?”"


@pytest.mark.parametrize("between", [", ", " | ", " / ", "; ", " vs ", " - ", " "])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_pairs_without_their_brackets_are_refused(tmp_path, between, count):
    lines = [f"  - {text.upper()}{between}{text}\n" for text in ("Where are my keys?", "Come here.", "Go.")]
    with pytest.raises(InputError, match=r'- \["with the quality", "without it"\]'):
        resolved(pairs=saved(tmp_path, "pairs.yaml", "shouting:\n" + "".join(lines[:count])))


def test_one_plain_pair_needs_no_outer_list():
    assert resolved(pairs={"loud": ["COME HERE.", "Come here."]}).pairs == {"loud": [["COME HERE.", "Come here."]]}
