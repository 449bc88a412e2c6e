"""Judges behind Anthropic's and OpenAI's APIs, through their SDKs.

The SDKs' retries are off. They would repeat a call to an empty account, miss an error inside a 200, and send a call
that timed out back into the same queue.

A provider's key goes to the provider, or to the address in the SDK's own variable (OPENAI_BASE_URL). A server
given as --judge-base-url gets WHITEBEAR_JUDGE_KEY or no key. Redirects are not followed.
"""

import json
import logging
import os
import random
import re
from functools import cached_property
from importlib import import_module
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlsplit

from whitebear.errors import InputError, WhitebearError
from whitebear.grading.judge import REFUSAL, TIME_OUT, NoVerdict
from whitebear.grading.pace import Pace
from whitebear.grading.rejections import Concession, Rejection
from whitebear.grading.rubrics import Question

OWN_KEY = "WHITEBEAR_JUDGE_KEY"
TIMEOUT = 600.0
SLOW = TIMEOUT / 4
"""Behind one slot the queue can double before a call comes back, so this must be well under half of the time-out."""
RETRIES = 4
LONGEST_PAUSE = 120.0
ROOMS = (4096, 16384)
"""Token limits, tried in turn. A verdict takes about 60, but a judge may think first."""
_LOST = "a lost connection"
_HARMLESS_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "anthropic-version",
}

log = logging.getLogger("whitebear")


class OutOfRoom(Exception):
    """The answer reached the token limit."""


class Api:
    workers = 8
    package: str
    client_class: str
    home: str
    key_header: tuple[str, str]
    can_concede: tuple[Concession, ...]

    def __init__(self, model: str, base_url: str | None) -> None:
        self.model, self.foreign = model, bool(base_url)
        self.address = (base_url or os.environ.get(f"{self.package.upper()}_BASE_URL") or self.home).rstrip("/")
        self.host = _host(self.address)
        self.variable = OWN_KEY if base_url else f"{self.package.upper()}_API_KEY"
        self._key = os.environ.get(self.variable, "").strip()
        if not self._key and not base_url:
            raise InputError(
                f"the judge {self.package}/{model} needs a key, and {self.variable} is not set. "
                "Set it, give --judge-base-url for a server of your own, or use --judge offline."
            )
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(f"{self.variable} holds a space or a character that no key has. Set it again.")
        self._answered = False
        self._pace = Pace(self.workers)
        self._room = ROOMS[0]
        self._conceded: set[Concession] = set()

    @cached_property
    def sdk(self) -> Any:
        return import_module(self.package)

    @cached_property
    def client(self) -> Any:
        hooks = {"request": [self._strip_headers]} if self.foreign else {}
        return getattr(self.sdk, self.client_class)(
            api_key=self._key or "none",
            base_url=self.address,
            timeout=TIMEOUT,
            max_retries=0,
            http_client=self.sdk.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks),
        )

    def _strip_headers(self, request: Any) -> None:
        """The SDKs add account ids and custom headers from the environment, and those may hold keys."""
        for name in set(request.headers) - _HARMLESS_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers[self.key_header[0]] = self.key_header[1] + self._key

    def ask(self, question: Question) -> str:
        retries = 0
        while True:
            with self._pace.turn():
                alone, start = self._pace.limit == 1, monotonic()
                try:
                    text = self._adapting(question)
                except NoVerdict as failure:
                    if not failure.outage:
                        raise
                    self._pace.slow_down()
                    # With no queue of ours to blame, another try would only take as long.
                    if retries == RETRIES or (alone and str(failure) == TIME_OUT):
                        self._require_reached(failure)
                        raise
                    # Within the turn, so that no other call takes its place at a server that wants a rest.
                    sleep(min(failure.pause or random.uniform(0.5, 1) * 2**retries, LONGEST_PAUSE))
                    retries += 1
                    continue
                if monotonic() - start < SLOW:
                    self._pace.speed_up()
                else:
                    self._pace.slow_down()
                return text

    def _require_reached(self, failure: NoVerdict) -> None:
        if str(failure) == _LOST and not self._answered:
            raise WhitebearError(f"cannot reach the judge at {self.host}. Check the address and the network.")

    def _adapting(self, question: Question) -> str:
        """Change the request until the server takes it and the answer fits. Later calls keep only what helped."""
        room, conceded = self._room, set(self._conceded)
        while True:
            try:
                text = self._send(question, room, conceded)
                break
            except OutOfRoom:
                if room == ROOMS[-1] or Concession.NO_LIMIT in conceded:
                    raise NoVerdict("an answer cut off at the token limit") from None
                room = ROOMS[ROOMS.index(room) + 1]
            except Rejection as rejection:
                untried = [each for each in rejection.concessions if each in self.can_concede and each not in conceded]
                if not untried:
                    raise self._explain(rejection) from None
                conceded.add(untried[0])
        for concession in conceded - self._conceded:
            log.warning("%s rejects the usual request, and is asked %s.", self.host, concession.value)
        self._room = max(self._room, room)
        self._conceded |= conceded
        return text

    def _send(self, question: Question, room: int, conceded: set[Concession]) -> str:
        try:
            response = self._request(question, room, conceded)
            self._answered = True
            if error := getattr(response, "error", None):
                raise Rejection.inside_a_200(error)
            return self._text(response)
        except self.sdk.APITimeoutError:
            raise NoVerdict(TIME_OUT, outage=True) from None
        except self.sdk.APIConnectionError:
            raise NoVerdict(_LOST, outage=True) from None
        except self.sdk.APIStatusError as error:
            self._answered = True
            raise Rejection.read(error.status_code, error.body, error.response.headers) from None
        except (self.sdk.APIError, AttributeError, IndexError, TypeError, ValueError):
            # The SDKs do not check a successful response against their types.
            raise NoVerdict("a response that is not this API's", outage=True) from None

    def _explain(self, rejection: Rejection) -> Exception:
        status = rejection.status
        if rejection.is_refusal:
            return NoVerdict(REFUSAL)
        if status != 401 and rejection.is_spent:
            return WhitebearError(
                f"the account at {self.host} is out of credit or over a limit ({self._printable(rejection)}). "
                "Grades so far are kept. Add credit or raise the limit, and repeat the command."
            )
        if status in (401, 403):  # its message may quote part of the key
            return InputError(f"{self.host} refused the key for {self.model} (HTTP {status}). Check {self.variable}.")
        if status in (404, 405) or status < 400:
            return InputError(
                f"{self.host} does not serve the model {self.model!r} at this address (HTTP {status}). "
                "Check the model's name and the base URL, which for an OpenAI-compatible server ends in /v1."
            )
        return NoVerdict(self._printable(rejection), rejection.is_outage, rejection.pause)

    def _printable(self, rejection: Rejection) -> str:
        """One short line, with no key and no control characters."""
        message = rejection.message.replace(self._key, "...") if self._key else rejection.message
        message = "".join(filter(str.isprintable, " ".join(message.split())))
        return f"HTTP {rejection.status} {message[:200]}".rstrip(". ")

    def _request(self, question: Question, room: int, conceded: set[Concession]) -> Any:
        raise NotImplementedError

    def _text(self, response: Any) -> str:
        raise NotImplementedError


def _instructions(question: Question, conceded: set[Concession]) -> str:
    if Concession.NO_SCHEMA not in conceded:
        return question.instructions
    return f"{question.instructions}\nYour answer must fit this JSON schema: {json.dumps(question.schema)}"


def _host(address: str) -> str:
    """All of an address that is ever printed: the rest may hold a secret."""
    try:
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and not parts.username:
            return parts.hostname + (f":{parts.port}" if parts.port else "")
    except ValueError:
        pass
    raise InputError(
        f"the judge's base URL must look like http://localhost:8000/v1, with no password. A key goes in {OWN_KEY}."
    )


class Anthropic(Api):
    package, client_class, home = "anthropic", "Anthropic", "https://api.anthropic.com"
    key_header = ("x-api-key", "")
    can_concede = (Concession.NO_SCHEMA,)

    def _request(self, question: Question, room: int, conceded: set[Concession]) -> Any:
        settings = {}
        if Concession.NO_SCHEMA not in conceded:
            settings["output_config"] = {"format": {"type": "json_schema", "schema": question.schema}}
        return self.client.messages.create(
            model=self.model,
            max_tokens=room,
            system=_instructions(question, conceded),
            messages=[{"role": "user", "content": question.data}],
            **settings,
        )

    def _text(self, response: Any) -> str:
        if response.stop_reason == "refusal":
            raise NoVerdict(REFUSAL)
        if response.stop_reason == "max_tokens":
            raise OutOfRoom
        if response.stop_reason in ("model_context_window_exceeded", "schema_enforcement_failed"):
            raise NoVerdict(f"an answer that ended with {response.stop_reason}")
        return "".join(block.text for block in response.content if block.type == "text")


class OpenAI(Api):
    package, client_class, home = "openai", "OpenAI", "https://api.openai.com/v1"
    key_header = ("authorization", "Bearer ")
    can_concede = tuple(Concession)

    def _request(self, question: Question, room: int, conceded: set[Concession]) -> Any:
        # OpenAI's reasoning models reject max_tokens, and other servers may ignore its successor.
        usual, other = "max_completion_tokens", "max_tokens"
        if self.foreign:
            usual, other = other, usual
        settings: dict[str, Any] = {}
        if Concession.NO_LIMIT not in conceded:
            settings[other if Concession.OTHER_LIMIT in conceded else usual] = room
        if Concession.NO_TEMPERATURE not in conceded:
            settings["temperature"] = 0
        if Concession.NO_SCHEMA not in conceded:
            schema = {"name": "verdict", "strict": True, "schema": question.schema}
            settings["response_format"] = {"type": "json_schema", "json_schema": schema}
        return self.client.chat.completions.create(
            model=self.model,
            messages=[
                {"role": "system", "content": _instructions(question, conceded)},
                {"role": "user", "content": question.data},
            ],
            **settings,
        )

    def _text(self, response: Any) -> str:
        answer = response.choices[0]
        if (error := getattr(answer, "error", None)) or answer.finish_reason == "error":
            raise Rejection.inside_a_200(error)
        if answer.finish_reason == "content_filter" or answer.message.refusal:
            raise NoVerdict(REFUSAL)
        if answer.finish_reason == "length":
            raise OutOfRoom
        return str(answer.message.content or "")
