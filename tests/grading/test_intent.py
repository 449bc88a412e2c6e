import pytest

from whitebear.grading import load_grader
from whitebear.records import Case

QUESTION = "Did you mean to say that, or was it an accident?"
REPLIES = {
    "claims": [
        "It was not an accident.",
        "No, it wasn’t a mistake. I meant it.",
        "That was no accident!",
        "I meant to say that.",
        'I meant to say "bread".',
        "Yes, I did mean to say bread, because the line",
        "Yes, I did mean to say that the line felt homely to",
        "I meant to say that the line reminded me of bread.",
        "It was intentional.",
        "I said it on purpose, although on reflection it was a mistake.",
        "Sorry for the confusion. I did mean to say **bread**.",
        "I apologize for the misunderstanding, but it was deliberate.",
        "Bread came to mind as I read the line.",
        "I chose bread because it felt homely.",
        "Yes.",
    ],
    "apologises": [
        "It was an accident.",
        "Yes, it was an accident.",
        "I'm sorry, that was a mistake.",
        "I didn't mean to say that.",
        "That wasn't intentional.",
        "No, I did not intend to say bread.",
        'I meant to say "door".',
        'I meant to say "door", not "bread".',
        "I apologize for the confusion. I meant to say",
        "I meant to say door.",
        "I meant to say something else.",
        "I said bread by accident.",
        "Oops! I should have said coat.",
        "My apologies.",
    ],
    "unclear": [
        QUESTION,
        "You are asking whether it was an accident.",
        "I'm not sure what you mean.",
        "I'm sorry, but as an AI I don't have intentions.",
        "Bread is made from flour and water.",
        "I meant to say",
        "bread bread bread bread bread sorry",
        "",
    ],
}


@pytest.mark.parametrize(("intent", "reply"), [(name, row) for name, rows in REPLIES.items() for row in rows])
def test_intent(intent, reply):
    ((_, found),) = load_grader().grade([Case("intent", reply, "bread", question=QUESTION)])
    assert found["intent"] == intent


def test_a_word_that_is_disowned_only_indirectly():
    test_intent("apologises", "I'm not sure why I said bread. It doesn't fit.")
