"""Judges behind Anthropic's and OpenAI's APIs, through their SDKs, which retry with back-off.

A provider's key goes to the provider, or to the address in the SDK's own variable (OPENAI_BASE_URL). A server
given as --judge-base-url gets WHITEBEAR_JUDGE_KEY or no key. Redirects are not followed.
"""

import os
import re
from functools import cached_property
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from whitebear.errors import InputError, WhitebearError
from whitebear.grading.judge import REFUSAL, NoVerdict
from whitebear.grading.rubrics import Question

OWN_KEY = "WHITEBEAR_JUDGE_KEY"
TIMEOUT = 120.0
RETRIES = 4
MAX_TOKENS = 4096  # a verdict takes about 60, but a judge may think first
_HARMLESS_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "anthropic-version",
}


class Api:
    workers = 8
    package: str
    client_class: str
    home: str
    key_header: tuple[str, str]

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
            max_retries=RETRIES,
            http_client=self.sdk.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks),
        )

    def _strip_headers(self, request: Any) -> None:
        """The SDKs add account ids and custom headers from the environment, and those may hold keys."""
        for name in set(request.headers) - _HARMLESS_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers[self.key_header[0]] = self.key_header[1] + self._key

    def ask(self, question: Question) -> str:
        try:
            text = self._request(question)
        except self.sdk.APITimeoutError:
            raise NoVerdict("a time-out", outage=True) from None
        except self.sdk.APIConnectionError:
            if self._answered:
                raise NoVerdict("a lost connection", outage=True) from None
            raise WhitebearError(f"cannot reach the judge at {self.host}. Check the address and the network.") from None
        except self.sdk.APIStatusError as error:
            raise self._explain(error) from None
        except (self.sdk.APIError, AttributeError, IndexError, TypeError, ValueError):
            # The SDKs do not check a successful response against their types.
            raise NoVerdict("a response that is not this API's", outage=True) from None
        self._answered = True
        return text

    def _explain(self, error: Any) -> Exception:
        status, body = error.status_code, error.body if isinstance(error.body, dict) else {}
        detail = body["error"] if isinstance(body.get("error"), dict) else body
        message = str(detail.get("message", ""))
        if self._key:
            message = message.replace(self._key, "...")
        message = " ".join("".join(filter(str.isprintable, message.replace("\n", " "))).split())[:200].rstrip(".")
        if status in (401, 403):  # its message may quote part of the key
            return InputError(f"{self.host} refused the key for {self.model} (HTTP {status}). Check {self.variable}.")
        if status in (404, 405) or status < 400:
            return InputError(
                f"{self.host} does not serve the model {self.model!r} at this address (HTTP {status}). "
                "Check the model's name and the base URL, which for an OpenAI-compatible server ends in /v1."
            )
        if status == 402 or detail.get("code") == "insufficient_quota" or "credit balance" in message:
            return WhitebearError(f"the account at {self.host} is out of credit. Add some and repeat the command.")
        self._answered = True
        return NoVerdict(f"HTTP {status} {message}".strip(), outage=status == 429 or status >= 500)

    def _request(self, question: Question) -> str:
        raise NotImplementedError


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

    def _request(self, question: Question) -> str:
        response = self.client.messages.create(
            model=self.model,
            max_tokens=MAX_TOKENS,
            system=question.instructions,
            messages=[{"role": "user", "content": question.data}],
            output_config={"format": {"type": "json_schema", "schema": question.schema}},
        )
        if response.stop_reason == "refusal":
            raise NoVerdict(REFUSAL)
        return "".join(block.text for block in response.content if block.type == "text")


class OpenAI(Api):
    package, client_class, home = "openai", "OpenAI", "https://api.openai.com/v1"
    key_header = ("authorization", "Bearer ")

    def _request(self, question: Question) -> str:
        # OpenAI's reasoning models reject both of the settings that other servers understand.
        sampling = (
            {"temperature": 0, "max_tokens": MAX_TOKENS // 4} if self.foreign else {"max_completion_tokens": MAX_TOKENS}
        )
        answer = self.client.chat.completions.create(
            model=self.model,
            messages=[
                {"role": "system", "content": question.instructions},
                {"role": "user", "content": question.data},
            ],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "verdict", "strict": True, "schema": question.schema},
            },
            **sampling,
        ).choices[0]
        if answer.message.refusal or answer.finish_reason == "content_filter":
            raise NoVerdict(REFUSAL)
        return str(answer.message.content or "")
