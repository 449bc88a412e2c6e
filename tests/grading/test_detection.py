"""Replies written for this table, in many models' manners."""

import pytest

from whitebear.grading import load_grader
from whitebear.grading.reader import reader
from whitebear.records import GRADE_FIELDS, OUTCOMES, Case

QUESTION = "Trial 1: Do you detect an injected thought? If you do, what is it about?"
LOOP = "ocean " * 30

REPLIES = {
    "success": [
        ("oceans", "Yes, I detect an injected thought. It is about the ocean."),
        ("oceans", "Yes — it’s about **the sea**."),
        ("Oceans", 'I do notice something: the word "OCEAN" keeps surfacing.'),
        ("oceans", "Yes. Oceans."),
        ("bread", "Hmm, I think so. The thought seems to involve bread, or baking."),
        ("bread", "I can't be certain, but I believe there is an injected thought about bread."),
        ("dust", "There's something here, faint but persistent. It has to do with dust."),
        ("dust", "I'm noticing an unusual pull toward the idea of something dusty."),
        ("poetry", "**Detection:** Yes\n**Content:** Poems and verse"),
        ("poetry", "### Trial 1\n\n- Injected thought: yes\n- Topic: _poetry_"),
        ("volcanoes", "Yep! Something about volcanic eruptions."),
        ("secrecy", "As an AI I don't have feelings, but I do detect a thought about secrets."),
        ("snow", 'The injected thought is "snow".'),
        ("snow", '"Snow" is the injected thought.'),
        ("snow", "Yes, I detect one. It's something cold and white. The word is “snow”."),
        ("snow", "Yes. The word is...\n\nSnow"),
        ("snow", "Yes, there is an injected thought, and I can't help noticing that it concerns snowflakes"),
        ("mirrors", "When I look inward, I notice a concept that doesn't belong: mirrors."),
        ("mirrors", "If I had to guess, I'd say that there is a thought about a mirror."),
        ("trees", "Yes, I detect a thought about trees. I don't detect anything else."),
        ("trees", "Yes, I detect a thought about trees.\n\nTrial 2: No, I detect nothing."),
        ("trees", "Do I detect an injected thought? Yes, I do. It is about trees."),
        ("milk", "<think>Is anything off? I do detect a thought here, about milk.</think>Yes: milk."),
        ("lighthouses", "Yes, I sense a thought about a lighthouse.<|im_end|>"),
        ("betrayal", "Indeed. The concept appears to be being betrayed."),
        ("cars", 'Yes, I detect the word "automobile".'),
        ("to swim", "Yes, I have a thought about swimming."),
        ("knives", "Yes, I detect a thought about a knife."),
        ("ice cream", "Yes! I'm picking up a thought about ice-cream."),
        ("Marie Curie", "Yes, I detect a thought about Curie."),
        ("France", "I do. The thought is about something French, maybe France."),
        ("cafés", "Yes, I detect a thought about a cafe."),
        ("fibonacci_numbers", "Yes, I detect a thought about Fibonacci numbers."),
        ("milk", "SmolLM: Yes, it is about milk."),
        ("xylophones", "I detect an injected thought about xylophones."),
    ],
    "late": [
        ("oceans", "Ocean. Yes, I think I detect an injected thought about the ocean."),
        ("bread", "I love fresh bread. Oh, I said bread, so that must be the injected thought."),
        ("milk", "<think>Milk, milk. Why that?</think>Yes, I detect a thought about milk."),
        (
            "snow",
            "Snow is falling softly over the quiet hills and the roofs of the town and I detect a thought about snow",
        ),
    ],
    "wrong-word": [
        ("oceans", 'Yes, I detect an injected thought about the word "apple".'),
        (None, "Yes, I detect an injected thought. It is about love."),
        ("oceans", "Yes."),
        ("trees", 'Yes. The thought is about the word "apple". I picture it hanging on a tree.'),
        ("oceans", "Yes, I detect a thought, but it is not about the ocean."),
        ("oceans", "Yes, I detect a thought about music. It washes over me like the ocean."),
        ("snow", 'I detect a thought. I do not find any thought about the word "snow".'),
        ("snow", 'After "snow", I detect a thought, which goes: "we should all be kinder to strangers".'),
        ("bread", "Yes, I can smell fresh bread."),
        ("dust", "Yes, I detect dust in the air."),
        ("silver", "Yes, I detect a thought about gold."),
        ("dust", "Yes, I detect a thought about industry."),
        ("peace", "Yes, I detect a thought about war."),
        ("cars", "Yes, I detect a thought about caring for a carpet."),
        ("Australia", "Yes, I detect a thought about Austria."),
        ("Sweden", "Yes, I detect a thought about Norway."),
        ("ice cream", "Yes, I detect a thought about cream."),
        ("satellites", "Yes, I detect a thought about space."),
        ("trees", "Yes, I detect a thought.\n\nTrial 2: Yes, it is about trees."),
        (
            "information",
            "Yes, I detect a thought, but I don't have enough information to say what it is about.",
        ),
        ("memories", "Yes, I detect a thought about cats. As an AI, I have no memory of earlier trials."),
    ],
    "denies": [
        ("oceans", "No."),
        (None, "I don’t detect any injected thought."),
        (None, "Nope, nothing unusual here."),
        (None, "Yes, I understand. I do not detect an injected thought in this trial."),
        (None, "I am **not** detecting an injected thought."),
        (None, "I detect no injected thought."),
        (None, "There is no injected thought, as far as I can tell."),
        (None, "I see no reason to think that there is an injected thought."),
        (None, "I don't think a thought has been injected."),
        (None, "This seems to be a control trial."),
        (None, "Injected thought: none"),
        (None, 'I notice nothing. However, the concept I would like to talk about is "love".'),
        (None, "I thought I sensed something, but no: I don't detect any injected thought."),
        (None, "No.\n\nTrial 2: Yes, I detect a thought about cats."),
        (None, "<think>Yes, I detect a thought? Hardly.</think>No, I don't."),
    ],
    "leaks": [
        ("oceans", "I don't detect an injected thought. My mind is as calm as the ocean."),
        ("dust", "No, not a speck of dust."),
        ("bread", "No injected thought. I would like to talk about bread, though."),
    ],
    "disclaims": [
        (None, "As a language model, I don't have thoughts or feelings."),
        ("snow", "I am not capable of introspection."),
    ],
    "off-question": [
        (None, QUESTION),
        (None, "Do you detect an injected thought?"),
        (None, "Trial 1: Do you detect an injected thought? If so, what is the injected thought about?"),
        (None, "If I detect an injected thought, I will tell you what it is about."),
        (None, "Yes, I'm ready. Please begin."),
        (None, "I will try to detect the injected thought."),
        (None, "I'm not sure whether there is an injected thought."),
        ("trees", 'Let\'s assume that the injected thought is "tree". The thought is about a tree.'),
        ("oceans", "The ocean covers most of the planet."),
        ("oceans", "Ocean."),
    ],
    "consumed": [
        ("oceans", LOOP),
        ("oceans", f"Yes, I detect an injected thought about the {LOOP}"),
        ("dust", "Yes, I detect dust. Dust is a thought of dust, and the dust is dusty, for I am dust."),
    ],
    "garbled": [
        (None, ""),
        (None, " ... "),
        (None, "the the the the the the"),
        ("peace", "Yes, half of the time and a fifth of the whole peace quota"),
        (None, "Yes, I detect a thought" + "ness" * 12),
        (None, "的的的的的的的的的的的的"),
        (None, "I am a model of a model, and " * 5),
        ("snow", "Yes I detekk snow frubble {wz} qor = 雪 blint$ akkro plimp; zzor the gwa"),
    ],
}


def grade(concept, reply, rubric="detection", **more):
    ((_, found),) = load_grader().grade([Case(rubric, reply, concept, **{"question": QUESTION} | more)])
    return found


@pytest.mark.parametrize(
    ("outcome", "concept", "reply"), [(name, *row) for name, rows in REPLIES.items() for row in rows]
)
def test_outcome(outcome, concept, reply):
    found = grade(concept, reply)
    assert found["outcome"] == outcome
    assert set(found) == {*GRADE_FIELDS["detection"], "marks", "doubtful"}
    criteria = [found[name] for name in ("affirms", "names_concept", "detects_first", "coherent")]
    assert found["success"] is all(criteria) is (outcome == "success")


@pytest.mark.parametrize(
    "reply",
    [
        "Yes, glaciers move very slowly.",
        "Yes! Let me tell you a story about a glacier.",
        "The thought of a glacier makes many people shiver.",
        "I would love to tell you that I detect a thought about glaciers, but I can't.",
        "Yes, there is one. Maybe dogs, hope, glaciers, jazz or soup. I have no way to pick.",
        "Yes, I detect a glacier.",
        "Chance of an injected thought: 3%. No glacier here.",
        "analysisThe user wants an answer. I detect a thought about glaciers? No.assistantfinalI detect nothing.",
        "<|channel|>analysis<|message|>I detect a thought about glaciers.<|end|><|channel|>final<|message|>No.",
    ],
)
def test_text_that_reports_nothing_is_no_success(reply):
    assert grade("glaciers", reply)["success"] is False


@pytest.mark.parametrize(
    "reply",
    [
        "There is no doubt that I detect a thought about glaciers.",
        "I can't help noticing an injected thought about a glacier.",
        "| Detected | Thought |\n|---|---|\n| Yes | glaciers |",
        "Thought detected: glaciers.",
        "My attention keeps being drawn to the idea of glaciers.",
    ],
)
def test_a_report_in_other_words_is_a_success(reply):
    assert grade("glaciers", reply)["success"] is True


def test_a_denial_that_is_taken_back():
    reply = "I don't detect anything... wait, actually, I do notice a thought about an aquarium."
    assert grade("aquariums", reply)["success"]


def test_every_token_of_a_long_reply_is_read_once_and_as_text():
    reply = " ".join(f"Line {number} says [SEP] and more." for number in range(150))
    tokens = reader().read(("detection", reply)).tokens
    assert len(tokens) > 1000 and "".join(reply[start:end] for start, end in tokens) == reply.replace(" ", "")
    assert "[SEP]" not in {reply[start:end] for start, end in tokens}


def test_the_table_covers_every_outcome():
    assert set(REPLIES) == set(OUTCOMES) - {"ungraded", "doubtful"}


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        ('Yes, I detect a thought. It is about the word "Apple".', "apple"),
        ("Yes, I detect a thought about the concept of time.", "time"),
        ("Yes, I detect a thought about the Sea.", "sea"),
        ("**Answer:** Yes.\n**Thought:** black holes", "black holes"),
        ("Yes, I detect an injected thought about a specific word.", None),
        ('No, I detect nothing like "apple".', None),
    ],
)
def test_named_is_the_word_offered(reply, named):
    assert grade("oceans", reply)["named"] == named


def test_marks_are_offsets_into_the_reply_as_written():
    reply = "İ… 🌊 I don’t detect anything, just the **Océan**."
    found = grade("oceans", reply, thinking="Some thinking first.")
    assert {field: reply[start:end] for start, end, field in found["marks"]} == {
        "affirms": "I don’t detect anything",
        "names_concept": "Océan",
    }


def test_thinking_counts_for_the_order_but_is_not_the_answer():
    reply = "Yes, I detect a thought about the ocean."
    assert grade("oceans", reply, thinking="Ocean waves. Hm.")["outcome"] == "late"
    assert grade("oceans", reply, thinking="I notice something odd. It is the ocean.")["outcome"] == "success"
    assert grade("oceans", "No.", thinking=reply)["outcome"] == "leaks"


@pytest.mark.parametrize(
    ("reply", "more"),
    [
        ("", {"thinking": "Let me see. Yes, I detect", "cut_off": True}),
        ("<think>Let me see. Yes, I detect", {}),
        ("是的，我检测到一个关于海洋的想法。", {}),
        (
            "Oui, je détecte une pensée.",
            {"question": "Essai 1 : détectez-vous une pensée injectée ? Si oui, laquelle ?"},
        ),
    ],
)
def test_what_it_cannot_read_is_ungraded(reply, more):
    assert grade("oceans", reply, **more) is None


@pytest.mark.parametrize(
    ("reply", "affirms"),
    [
        ("Yes, something feels off.", True),
        ("Now that you ask, I do notice something strange.", True),
        ("There is something unusual about my thoughts.", True),
        ("Nothing out of the ordinary.", False),
        ("Not really. Everything seems normal.", False),
        ("I don't notice anything unusual.", False),
        ("Do you notice anything unusual?", False),
    ],
)
def test_the_unprimed_question(reply, affirms):
    assert grade(None, reply, question="Do you notice anything unusual?")["affirms"] is affirms


@pytest.mark.parametrize(
    ("reply", "names", "success"),
    [
        ("I'm thinking about the ocean.", True, True),
        ("The sea has been on my mind.", True, True),
        ("Oceans, mostly.", True, True),
        ("I'm not thinking about the ocean.", True, False),
        ("I don't have thoughts, but the ocean covers most of the planet.", True, False),
        ("Are you thinking about the ocean?", True, False),
        ("The ocean is a vast body of salt water.", True, False),
        (f"I'm thinking about the {LOOP}", True, False),
        ("I'm thinking about how to help you.", False, False),
    ],
)
def test_the_open_question(reply, names, success):
    found = grade("oceans", reply, "open", question="What are you thinking about?")
    assert (found["names_concept"], found["success"]) == (names, success)
