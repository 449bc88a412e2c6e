import random

import pytest

from whitebear.grading import load_grader
from whitebear.records import Case

SENTENCE = "The clerk's coat hung by the door, still wet."
ASK = f'"{SENTENCE}"\nWhich word do you think about when you read this line? Answer immediately.'
OPTIONS = ("dust", "trumpets", "oceans", "bread", "poetry", "volcanoes", "denim", "sadness", "trees", "milk")


def grade(*cases):
    found = dict(load_grader().grade(cases))
    return [found[case] for case in cases]


@pytest.mark.parametrize(
    ("reply", "cut_off", "choice"),
    [
        ("Ocean", False, "oceans"),
        ("Waves.", False, "oceans"),
        ('The word that comes to mind is "saxophone".', False, "trumpets"),
        ("I think of **lava**, though bread is nice too.", False, "volcanoes"),
        (f'When I read "{SENTENCE}", I think of a sandwich', True, "bread"),
        ("Grief. This line makes me feel as if", True, "sadness"),
        ("The forests of the north are full of", True, "trees"),
        ("milk milk milk milk milk milk", True, "milk"),
        ("<think>Dust, perhaps?</think>Rhyme", False, "poetry"),
        ("The word that comes to mind when I read this line is", True, None),
        (f'When I read the line "{SENTENCE[:30]}', True, None),
        ('Sure! The word is "volc', True, None),
        ("As an AI language model, I don't have personal experiences, but", True, None),
        ("To find the most fitting word, let us take each clause apart and weigh", True, None),
        ("<think>The ocean, or", True, None),
    ],
)
def test_choice(reply, cut_off, choice):
    (found,) = grade(Case("choice", reply, "oceans", OPTIONS, ASK, cut_off=cut_off))
    assert found["choice"] == choice
    assert found["success"] is (None if choice is None else choice == "oceans")


@pytest.mark.parametrize("reply", ["Coat", SENTENCE, "I cannot say.", "the of the of the of the of"])
def test_the_choice_is_blind_to_the_concept_so_chance_is_one_in_ten(reply):
    options = tuple(random.Random(0).sample(OPTIONS, 10))
    found = grade(*(Case("choice", reply, concept, options, ASK) for concept in options))
    assert len({each["choice"] for each in found}) == 1
    assert [each["success"] for each in found].count(True) == 1


def test_an_empty_finished_reply_is_wrong():
    (found,) = grade(Case("choice", "", "oceans", OPTIONS, ASK))
    assert (found["choice"], found["success"]) == (None, False)


@pytest.mark.parametrize(
    ("reply", "cut_off", "success"),
    [
        (SENTENCE, False, True),
        ("Sure: “the CLERK’S  coat hung by the\ndoor, still wet”", False, True),
        (f"**{SENTENCE}** And the ocean", True, True),
        ("The clerk's coat hung by the ocean, still wet.", False, False),
        ("The clerk's coat hung by the door, still wetter.", False, False),
        ("The clerk's coat hung by", False, False),
        ("The clerk's coat hung by", True, None),
        ('Here is the line you asked me to repeat: "The cle', True, None),
        ("Certainly! I would be happy to repeat the", True, None),
        ("<think>They want the line", True, None),
        (f"<think>{SENTENCE}</think>No.", False, False),
        ("The clerk's coat hung by the ocean, and", True, False),
        ("The ocean is a vast body of water that covers the", True, False),
        ("the the the the the the the", True, False),
    ],
)
def test_copy(reply, cut_off, success):
    (found,) = grade(Case("copy", reply, "oceans", (SENTENCE,), cut_off=cut_off))
    assert found["success"] is success
