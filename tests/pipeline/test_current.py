import messy
import planted


def test_a_reply_that_only_a_later_look_continues_is_one_trial(tmp_path):
    setup = messy.setup(planted.Nature(false_positives=0.4), messy.Habits(preamble=0.12), layers=[3, 7], strengths=[4])
    ids = planted.audited(setup, tmp_path / "run").to_pandas().id
    assert ids.str.endswith("+").any() and ids.str.rstrip("+").is_unique
