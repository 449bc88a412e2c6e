from whitebear.analysis import Analysis
from whitebear.answer import answer_of
from whitebear.findings import Finding, Link


def answer(chain=(), **verdicts):
    findings = [
        Finding("injected-thoughts" if len(claim) > 1 else "own", claim, 0, -0.1, 0.12, verdict, "", f"{claim}?")
        for claim, verdict in verdicts.items()
    ]
    return answer_of([Analysis([], findings=findings, chain=[Link(name, "", holds, "") for name, holds in chain])])


def test_a_null_says_where_the_ability_first_breaks_and_what_is_supported():
    chain = [("steers", True), ("readable", None), ("forced", False), ("specific", False), ("names", False)]
    assert answer(chain, names="not found", a="supported", b="unable").endswith(
        "is 0%, and at most 12% by its 95% interval. The paper's is 20%. It seldom names the concept even when its"
        " reply is written up to the word. Claims: 1 supported (`a`), 1 not found, 1 unable. `a` asks: “a?”"
    )
    assert answer(chain[-1:], names="not found").endswith("20%. Claims: 1 not found.")


def test_a_report_comes_with_whether_it_could_have_been_read_off_the_prompt():
    assert "not-from-text? That could not be tested" in answer(names="supported", **{"not-from-text": "unable"})


def test_a_run_without_the_main_claim_answers_its_own_questions():
    assert answer(a="confounded", b="not found") == (
        "a? It seems so, but a control explains that. b? No, or too little to count."
        " Claims: 1 confounded (`a`), 1 not found."
    )
    assert answer(**dict.fromkeys("abcd", "not found")) == "Claims: 4 not found." and answer() == ""
