from whitebear.analysis import Analysis
from whitebear.answer import answer_of
from whitebear.findings import Finding, Link


def answer(chain=(), **verdicts):
    findings = [
        Finding("injected-thoughts" if claim == "names" else "own", claim, 0, -0.1, 0.12, verdict, "", f"{claim}?")
        for claim, verdict in verdicts.items()
    ]
    return answer_of([Analysis([], findings=findings, chain=[Link(name, "", holds, "") for name, holds in chain])])


def test_a_null_says_where_the_ability_first_breaks_and_what_is_supported():
    chain = [("steers", True), ("readable", None), ("forced", False), ("specific", False), ("names", False)]
    assert answer(chain, names="not found", a="supported", b="unable").endswith(
        "at most 12%, where the paper has 20%. It seldom names the concept even when the reply is begun for it."
        " a? Yes. Claims: 1 supported (`a`), 1 not found, 1 unable."
    )
    assert answer(chain[-1:], names="not found").endswith("20%. Claims: 1 not found.")


def test_a_run_without_the_main_claim_answers_its_own_questions():
    assert answer(a="confounded", b="not found") == (
        "a? It seems so, but a control explains that. b? No, or too little to count. Claims: 1 confounded, 1 not found."
    )
    assert answer(**dict.fromkeys("abcd", "not found")) == "Claims: 4 not found." and answer() == ""
