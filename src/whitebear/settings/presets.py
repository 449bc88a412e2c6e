"""What each preset holds. Which arms it runs is in each experiment's `ARMS`."""

from typing import Generic, TypeVar

T = TypeVar("T")

DEFAULT = ("injected-thoughts", "thought-vs-text", "prefill", "intentional-control")
WITH_CONCEPTS = (*DEFAULT, "prior-injection", "localization")
BUILTIN = (*WITH_CONCEPTS, "confidence")
ALL = None
FOUR_DEPTHS = (0.08, 0.52, 0.66, 0.8)
SEVEN_DEPTHS = (0.08, 0.24, 0.4, 0.54, 0.66, 0.8, 0.92)


class _By(Generic[T]):
    """A line of the table. Read from a Preset, it gives that preset's value."""

    def __init__(self, quick: T, standard: T, paper: T) -> None:
        self.values = {"quick": quick, "standard": standard, "paper": paper}

    def __get__(self, preset: "Preset", _: type) -> T:
        return self.values[preset.name]


class Preset:
    def __init__(self, name: str) -> None:
        self.name = name

    # fmt: off
    #                             quick         standard      paper
    concepts                = _By(30,           100,          50)   # the paper's 50 first
    fresh_concepts          = _By(30,           50,           50)   # for --confirm-from
    one_chooses_in          = _By(3,            2,            2)
    told_concepts           = _By(12,           ALL,          ALL)  # also for transcription and free replies
    readout_concepts        = _By(3,            2,            1)    # a multiple, where a trial is one cheap readout
    budget                  = _By(4,            4,            1)
    adapts                  = _By(True,         True,         False)  # the pilot chooses, and replies are continued

    # The sweep
    depths                  = _By(FOUR_DEPTHS,  SEVEN_DEPTHS, SEVEN_DEPTHS)
    screens_layers          = _By(False,        True,         False)
    sweeps_all_concepts     = _By(False,        False,        True)
    doses                   = _By(2,            3,            3)    # the strongest of gentle, medium and strong
    raw_strengths           = _By((),           (),           (1.0, 2.0, 4.0, 8.0))  # in place of doses
    raw_closed_strengths    = _By((),           (),           (1.0, 2.0, 4.0, 8.0, 16.0))

    # injected-thoughts. Repeats are trials for each concept; controls are trials with nothing injected.
    thought_tokens          = _By(40,           100,          100)
    thought_repeats         = _By(1,            4,            4)
    thought_controls        = _By(40,           100,          100)
    vector_variant_repeats  = _By(1,            2,            4)    # random, negated, prompt-only
    wording_variant_repeats = _By(1,            1,            2)    # reworded, unprimed, open
    wording_controls        = _By(50,           50,           50)
    category_words          = _By(10,           20,           50)
    asks_third_person       = _By(False,        True,         True)
    questions_of_a_kind     = _By(2,            ALL,          ALL)  # for yes-bias

    # thought-vs-text
    identify_tokens         = _By(20,           32,           5)
    transcribe_tokens       = _By(32,           48,           15)
    pair_repeats            = _By(1,            4,            2)

    # prefill
    prefill_repeats         = _By(1,            4,            2)
    sweeps_after_arm        = _By(False,        True,         True)
    own_answer_sentences    = _By(20,           ALL,          ALL)

    # intentional-control
    control_sentences       = _By(1,            2,            1)    # for each concept

    # prior-injection and localization
    told_choice_concepts    = _By(6,            25,           25)

    # confidence
    confidence_questions    = _By(64,           256,          256)
    # fmt: on
