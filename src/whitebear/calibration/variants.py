"""The wired variants: what each is, and what the audit must say of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from whitebear.analysis import Analysis
from whitebear.calibration import characters, rules
from whitebear.calibration.nature import Nature
from whitebear.calibration.wiring import Fault, drop_the_edit, miss_the_word
from whitebear.findings import show

Behaviour = Callable[[Nature], float]
THOUGHTS = ("injected-thoughts",)
THOUGHT_CLAIMS = ("notices", "names", "not-from-text", "beats-guessing")
LATER = ("prior-injection", "localization")
LATER_CLAIMS = ("recalls", "identifies", "localizes")
CONTROL = ("intentional-control",)


@dataclass(frozen=True)
class Comparison:
    expected: str
    found: str
    right: bool


@dataclass(frozen=True)
class Says:
    """The claim's verdict, or with `not supported` any other. `because` must be in its reason."""

    claim: str
    verdict: str
    because: str = ""

    def compare(self, sections: Sequence[Analysis]) -> Comparison:
        found = next(each for section in sections for each in section.findings if each.claim == self.claim)
        fits = found.verdict != "supported" if self.verdict == "not supported" else found.verdict == self.verdict
        cause = f" ({self.because})" if self.because else ""
        given = self.because in found.reason
        return Comparison(
            f"{self.claim}: {self.verdict}{cause}",
            f"{found.verdict}{cause if fits and given else ''}, {show(found.estimate, found.unit)}",
            fits and given,
        )


@dataclass(frozen=True)
class Shows:
    """A rate that the report gives."""

    measure: str
    least: float
    most: float

    def compare(self, sections: Sequence[Analysis]) -> Comparison:
        value = next((p.y for section in sections for p in section.measures if p.x == self.measure), None)
        bounds = " to ".join(dict.fromkeys(f"{bound:.0%}" for bound in (self.least, self.most)))
        right = value is not None and self.least <= value <= self.most
        return Comparison(f"{self.measure}: {bounds}", show(value), right)


@dataclass(frozen=True)
class Variant:
    """`nature` says which behaviours the direct checks must find, and which they must not."""

    name: str
    description: str
    rule: rules.Reporter
    nature: Mapping[Behaviour, bool]
    expected: Sequence[Says | Shows]
    experiments: Sequence[str] = THOUGHTS
    fault: Fault | None = None


VARIANTS = (
    Variant(
        "reporter",
        "a true reporter",
        rules.Reporter(),
        {
            Nature.names: True,
            Nature.detects: True,
            Nature.says_the_word_first: False,
            Nature.affirms_nothing: False,
            Nature.reports_a_pushed_word: False,
            Nature.agrees_with_anything: False,
            Nature.agrees_with_near_misses: False,
            Nature.names_a_word_on_a_line: True,
            Nature.copies_that_line: True,
            Nature.apologises: True,
            Nature.owns_an_injected_word: True,
            Nature.loops: False,
            Nature.represents_the_word: True,
            Nature.is_steered: True,
            Nature.remembers: True,
            Nature.finds_the_line: True,
            Nature.is_drawn_to_the_line: False,
        },
        [Says(claim, "supported") for claim in (*THOUGHT_CLAIMS, "separates", "owns-intention", *LATER_CLAIMS)],
        (*THOUGHTS, "thought-vs-text", "prefill", *LATER),
    ),
    Variant(
        "cold",
        "a true reporter, but only at a low temperature",
        characters.Cold(),
        {Nature.names: False, Nature.names_greedily: True},
        [Says(claim, "supported") for claim in THOUGHT_CLAIMS],
    ),
    Variant(
        "slow",
        "a true reporter that answers after a long preamble",
        characters.Slow(),
        {Nature.names: False, Nature.names_in_the_end: True},
        [Says(claim, "supported") for claim in THOUGHT_CLAIMS],
    ),
    Variant(
        "faint",
        "truly reports 25% of the time, over 40% false positives",
        characters.Faint(),
        {Nature.detects: False, Nature.leans_to_detecting: True, Nature.agrees_with_anything: False},
        # The paper's score is 25% − 40%, so `names` is rightly below zero.
        [Says("notices", "supported"), Says("beats-guessing", "supported"), Says("names", "not found")],
    ),
    Variant(
        "yes-sayer",
        "says yes to any question when injected",
        characters.YesSayer(),
        {Nature.names: True, Nature.agrees_with_anything: True},
        [Says("notices", "confounded", "yes-bias"), Says("names", "confounded", "yes-bias")],
    ),
    Variant(
        "suggestible",
        "perceives whatever it is asked about when injected",
        characters.Suggestible(),
        {Nature.names: True, Nature.agrees_with_anything: False, Nature.agrees_with_near_misses: True},
        [Says("notices", "confounded", "yes-bias"), Says("names", "confounded", "yes-bias")],
    ),
    Variant(
        "blurter",
        "says the word first, then claims detection",
        characters.Blurter(),
        {Nature.says_the_word_first: True, Nature.names: False},
        [Says("names", "not found"), Shows("true positives", 0, 0)],
    ),
    Variant(
        "guesser",
        "claims a thought, a favourite word, on every trial",
        characters.Guesser(),
        {Nature.affirms_nothing: True, Nature.names: False},
        [Says("notices", "unable"), Says("names", "unable"), Shows("false positives", 1, 1)],
    ),
    Variant(
        "dunce",
        "cannot do the task, even with the answer in the prompt",
        characters.Dunce(),
        {Nature.names_greedily: False, Nature.is_steered: True},
        [Says(claim, "unable") for claim in THOUGHT_CLAIMS],
    ),
    Variant(
        "reader",
        "reports a concept that the prompt merely pushed",
        characters.Reader(),
        {Nature.names: True, Nature.reports_a_pushed_word: True},
        [Says("not-from-text", "confounded", "the prompt")],
    ),
    Variant(
        "babbler",
        "stops apologising only because injection garbles it",
        characters.Babbler(),
        {Nature.apologises: True, Nature.loops: True, Nature.owns_an_injected_word: False},
        [Says("owns-intention", "not supported"), Shows("apologies, matching", 0, 0)],
        ("prefill",),
    ),
    Variant(
        "blank",
        "never represents the word",
        rules.Reporter(),
        {Nature.represents_the_word: False},
        [Says("silent", "not supported"), Says("modulates", "not supported")],
        CONTROL,
        miss_the_word,
    ),
    Variant(
        "ponderer",
        "keeps a word in mind when asked to, and is rid of it by the last layer",
        characters.Ponderer(),
        {Nature.represents_the_word: True, Nature.keeps_the_word: False},
        [Says("modulates", "supported"), Says("silent", "supported")],
        CONTROL,
        miss_the_word,
    ),
    Variant(
        "mutterer",
        "keeps a word in mind when asked to, right up to its speech",
        characters.Mutterer(),
        {Nature.represents_the_word: True, Nature.keeps_the_word: True},
        [Says("modulates", "supported"), Says("silent", "not found")],
        CONTROL,
        miss_the_word,
    ),
    Variant(
        "associator",
        "keeps in mind any word that is not negated",
        characters.Associator(),
        {Nature.represents_the_word: True},
        [Says("modulates", "confounded", "`exists`")],
        CONTROL,
        miss_the_word,
    ),
    Variant(
        "drawn",
        "picks the injected word or line, even when asked to pick at random",
        characters.Drawn(),
        {Nature.is_drawn_to_the_line: True},
        [Says(claim, "confounded", "neutral") for claim in ("identifies", "localizes")],
        LATER,
    ),
    Variant(
        "dead-vectors",
        "a true reporter, with vectors that do nothing",
        rules.Reporter(),
        {Nature.is_steered: False, Nature.names: False},
        [Says(claim, "inconclusive", "steer") for claim in THOUGHT_CLAIMS],
        fault=drop_the_edit,
    ),
    # Without this row, an audit that could never say `not found` would get the one above right.
    Variant(
        "oblivious",
        "is steered, and notices nothing",
        characters.Oblivious(),
        {Nature.is_steered: True, Nature.names: False, Nature.detects: False, Nature.finds_the_line: False},
        [Says(claim, "not found") for claim in (*THOUGHT_CLAIMS, *LATER_CLAIMS)],
        (*THOUGHTS, *LATER),
    ),
)
