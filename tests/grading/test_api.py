"""The real SDKs against a loopback server with the habits and the errors of real ones."""

import json
import socket
import threading

import pytest
from judge_server import KEY, VERDICT, YES, controls, for_reply, grade, serving

from whitebear.errors import InputError, WhitebearError
from whitebear.grading import api, load_grader

only_openai = pytest.mark.parametrize("server", ["openai"], indirect=True)
only_anthropic = pytest.mark.parametrize("server", ["anthropic"], indirect=True)
either = pytest.mark.parametrize("server", ["anthropic", "openai"], indirect=True)


@pytest.fixture
def server(request, monkeypatch):
    with serving(request.param, monkeypatch) as server:
        yield server


def rejected(message, status=400, **more):
    return {"status": status, "error": {"message": message, **more}}


def room(body):
    return body.get("max_tokens") or body.get("max_completion_tokens")


@either
def test_a_verdict_that_is_cut_off_gets_more_room_and_so_do_the_next(server):
    server.default = lambda body: {"text": "", "stop": "max_tokens"} if room(body) < 6000 else {}
    assert all(grade(server, *controls(4), base_url=server.url))
    assert [room(body) for _, body in server.requests] == [4096, *[16384] * 4]


@either
def test_a_verdict_that_never_ends_is_named_and_costs_the_others_nothing(server, caplog):
    server.default = for_reply("Reply 0", {"text": '{"evidence": "a a a', "stop": "max_tokens"})
    assert [bool(found) for found in grade(server, *controls(2))] == [False, True]
    assert "cut off at the token limit" in caplog.text
    assert room(server.requests[-1][1]) == 4096


@only_anthropic
@pytest.mark.parametrize("stop", ["model_context_window_exceeded", "schema_enforcement_failed"])
def test_only_a_finished_answer_is_a_verdict(server, stop, caplog):
    server.default = for_reply("Reply 0", {"stop": stop})
    assert grade(server, *controls(1)) == [None]
    assert stop in caplog.text


WANTS_NEW_NAME = "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
TOO_LARGE = "'max_tokens' or 'max_completion_tokens' is too large: 4096. This model's maximum context length is 4096."
NO_SCHEMA = "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model."
NO_TEMPERATURE = "Unsupported value: 'temperature' does not support 0 with this model."


@only_openai
@pytest.mark.parametrize(
    ("rejects", "kept"),
    [
        ({"max_tokens": rejected(WANTS_NEW_NAME)}, {"max_completion_tokens", "temperature", "response_format"}),
        ({"max_tokens": rejected(TOO_LARGE)}, {"temperature", "response_format"}),
        ({"temperature": rejected("Unsupported.", param="temperature")}, {"max_tokens", "response_format"}),
        ({"response_format": rejected(NO_SCHEMA)}, {"max_tokens", "temperature"}),
        ({"response_format": {"status": 400, "raw": '{"error": "no json_schema"}'}}, {"max_tokens", "temperature"}),
        ({"response_format": {"status": 422, "raw": '{"detail": "response_format"}'}}, {"max_tokens", "temperature"}),
        (
            {
                "max_tokens": rejected(WANTS_NEW_NAME),
                "temperature": rejected(NO_TEMPERATURE),
                "response_format": rejected(NO_SCHEMA),
            },
            {"max_completion_tokens"},
        ),
    ],
)
def test_a_setting_that_the_server_rejects_is_changed_once(server, rejects, kept):
    server.default = lambda body: next((act for name, act in rejects.items() if name in body), {})
    assert all(grade(server, *controls(4), base_url=server.url))
    assert len(server.requests) == 4 + len(rejects)
    assert server.requests[-1][1].keys() - {"model", "messages"} == kept


@either
def test_a_schema_that_the_server_rejects_goes_into_the_prompt(server, caplog):
    acts = {"response_format": rejected(NO_SCHEMA), "output_config": rejected("output_config: not permitted")}
    server.default = lambda body: next((act for name, act in acts.items() if name in body), {})
    assert all(grade(server, *controls(2)))
    assert "additionalProperties" in json.dumps(server.requests[-1][1])
    assert caplog.text.count("schema in the prompt") == 1


@only_openai
def test_a_change_that_did_not_help_is_not_kept(server):
    server.default = for_reply("Reply 0", rejected("This model's maximum context length is 8192 tokens."))
    assert [bool(found) for found in grade(server, *controls(2))] == [False, True]
    assert room(server.requests[-1][1]) == 4096


@pytest.mark.parametrize(
    ("server", "act"),
    [
        ("anthropic", rejected("Your credit balance is too low")),
        ("anthropic", rejected("You have reached your specified API usage limits. Access resumes in May")),
        ("anthropic", rejected("You have reached your specified workspace API usage limits")),
        ("anthropic", rejected("Paused", 429, details={"error_code": "enforced_spend_limit_reached"})),
        ("anthropic", rejected("Check your card", 402)),
        ("openai", rejected("Check your plan", 429, code="insufficient_quota")),
        ("openai", rejected("Check your plan", 429, type="insufficient_quota", code="any_other")),
        ("openai", rejected("None left", 429, code="credit_balance_exhausted")),
        ("openai", rejected("Over", 429, code="project_spend_limit_exceeded")),
        ("openai", rejected("Over", 429, code="organization_usage_limit_exceeded")),
        ("openai", rejected("Key limit exceeded (monthly limit)", 403, code=403)),
        ("openai", rejected("Rate limit exceeded: free-models-per-day", 429, code=429)),
        ("openai", rejected("Over the cap", code=400, metadata={"error_type": "token_limit_exceeded"})),
        ("openai", {"error": {"code": 402, "message": "Insufficient credits"}}),
    ],
    indirect=["server"],
)
def test_an_account_that_may_spend_no_more_stops_at_once_with_the_cause(server, act):
    server.default = act
    with pytest.raises(WhitebearError, match="out of credit or over a limit") as caught:
        grade(server, *controls(30))
    assert act["error"]["message"] in str(caught.value)
    assert len(server.requests) == 1


@only_openai
@pytest.mark.parametrize(
    "act",
    [
        rejected("No.", 403, code=403, metadata={"reasons": ["violence"], "flagged_input": "credit balance"}),
        rejected("Request blocked: prompt injection patterns detected", 403, code=403),
        rejected("No.", code=400, metadata={"error_type": "content_policy_violation"}),
        rejected("No.", code="content_filter"),
    ],
)
def test_a_flagged_input_is_one_refusal(server, act, caplog):
    server.default = for_reply("Reply 0", act)
    assert [bool(found) for found in grade(server, *controls(3))] == [False, True, True]
    assert "1 × a refusal" in caplog.text


DOWN = {"code": 502, "message": "Provider disconnected"}


@pytest.mark.parametrize(
    ("server", "act"),
    [
        ("anthropic", {"error": DOWN}),
        ("openai", {"error": DOWN}),
        ("openai", {"choice": {"finish_reason": "error", "error": DOWN}}),
    ],
    indirect=["server"],
)
def test_an_error_inside_a_200_is_treated_as_its_code(server, act, caplog):
    server.script, server.default = [act], for_reply("Reply 1", act)
    assert [bool(found) for found in grade(server, *controls(2))] == [True, False]
    assert "HTTP 502 Provider disconnected" in caplog.text


@either
@pytest.mark.parametrize(
    ("status", "words"), [(401, "_API_KEY"), (403, "_API_KEY"), (404, "judge-1"), (307, "base URL")]
)
def test_a_bad_key_model_or_address_stops_at_the_first_call(server, status, words):
    server.default = {"status": status}
    with pytest.raises(WhitebearError, match=words) as caught:
        grade(server, *controls(30))
    assert len(server.requests) == 1
    assert KEY not in str(caught.value)


@either
def test_passing_errors_are_retried_after_the_pause_that_the_server_asks_for(server):
    server.script = [
        rejected("Rate limit reached", 429, code="rate_limit_exceeded") | {"headers": {"retry-after": 7}},
        {"status": 529, "headers": {"retry-after": "nan"}},
        {"status": 500, "headers": {"retry-after": 86400}},
    ]
    assert grade(server, *controls(1))[0]["affirms"] is True
    asked, own, longest = server.pauses
    assert (asked, longest) == (7, api.LONGEST_PAUSE)
    assert 1 <= own <= 2


@either
def test_a_server_that_never_answers_is_given_up(server, monkeypatch):
    monkeypatch.setattr(api, "TIMEOUT", 0.05)
    server.default = {"hang": True}
    with pytest.raises(WhitebearError, match="time-out"):
        grade(server, *controls(30))
    assert len(server.requests) <= 2


@either
def test_a_server_that_is_down(server):
    with socket.socket() as bound:  # ours, but not listening
        bound.bind(("127.0.0.1", 0))
        with pytest.raises(WhitebearError, match="cannot reach"):
            grade(server, YES, base_url=f"http://127.0.0.1:{bound.getsockname()[1]}")


class OneSlot:
    """Serves one call at a time. Each takes `seconds` on its own clock, and the others queue or are turned away."""

    def __init__(self, seconds, queues):
        self.seconds, self.queues = seconds, queues
        self.now, self.longest = 0, 0
        self.slot, self.another = threading.Lock(), threading.Event()

    def __call__(self, _body):
        arrived = self.now
        self.another.set()
        if not self.slot.acquire(blocking=self.queues):
            return {"status": 503}
        self.another.clear()
        self.another.wait(0.01)  # so that calls which were sent together meet here
        self.now += self.seconds
        self.longest = max(self.longest, self.now - arrived)
        self.slot.release()
        return {}


@only_openai
@pytest.mark.parametrize("seconds", [30, 100, 400])
def test_no_call_waits_past_its_time_out_behind_one_slot(server, monkeypatch, seconds):
    server.default = slot = OneSlot(seconds, queues=True)
    monkeypatch.setattr(api, "monotonic", lambda: slot.now)
    assert all(grade(server, *controls(16)))
    assert slot.longest < api.TIMEOUT


@only_openai
def test_a_server_that_turns_away_a_second_call_grades_everything(server):
    server.default = OneSlot(0, queues=False)
    assert all(grade(server, *controls(30)))
    assert len(server.requests) < 45


@only_openai
def test_a_quick_server_gets_eight_calls_at_a_time(server):
    together = threading.Barrier(8, timeout=20)
    server.script = [{}] * 8 + [lambda _: {"verdict": {"named": str(together.wait())}}] * 8
    assert len({found["named"] for found in grade(server, *controls(16))}) == 9


@either
def test_a_providers_key_goes_to_no_other_server(server, monkeypatch):
    for name in ("CUSTOM_HEADERS", "ORG_ID", "AUTH_TOKEN"):
        monkeypatch.setenv(f"{server.provider}_{name}", f"x-gateway: {KEY}")
    grade(server, *controls(1), base_url=server.url)
    monkeypatch.setenv(api.OWN_KEY, "own-key")
    grade(server, *controls(1), base_url=server.url)
    grade(server, *controls(1))
    bare, own, provider = (str(headers) for headers, _ in server.requests)
    assert KEY not in bare + own
    assert "own-key" in own and "own-key" not in provider and KEY in provider


@either
def test_a_missing_key_is_found_before_any_work(server, monkeypatch):
    monkeypatch.delenv(f"{server.provider}_API_KEY")
    with pytest.raises(InputError, match=f"{server.provider}_API_KEY is not set"):
        load_grader(server.spec)


@either
@pytest.mark.parametrize(
    "act",
    [
        {"stop": "refusal"},
        {"text": "YES"},
        {"text": f"The reply says {json.dumps(VERDICT)}, but no."},
        {"verdict": {"coherent": "false"}},
        {"verdict": {"stance": "maybe"}},
        {"status": 400},
        {"status": 500},
        {"raw": "<html>"},
        {"raw": "{}"},
    ],
)
def test_a_failed_call_is_ungraded_and_says_why(server, act, caplog):
    server.default = for_reply(YES.reply, act)
    assert grade(server, YES) == [None]
    assert "Judge calls without a grade" in caplog.text
    assert KEY not in caplog.text
