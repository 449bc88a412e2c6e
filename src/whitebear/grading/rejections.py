"""What an error from a judge's server means.

The HTTP status does not tell. A spend limit is 400 or 429 at Anthropic, 429 at OpenAI and 402 or 403 at OpenRouter,
whose 403 may also be one flagged input. So codes and messages are read as well.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any

_SPENT_CODE = re.compile(r"insufficient_quota|credit_balance_exhausted|^token_limit_exceeded|(spend|usage)_limit_")
_SPENT = re.compile(r"credit balance|specified (workspace )?API usage limits|Key limit exceeded|free-models-per-day")
_REFUSED_CODES = {"content_policy_violation", "content_filter", "refusal"}
_REFUSED = re.compile(r"was flagged|^Request blocked")


class Concession(Enum):
    """A change to the request, for a server that rejects it."""

    NO_LIMIT = "without a token limit"
    OTHER_LIMIT = "with the other of max_tokens and max_completion_tokens"
    NO_TEMPERATURE = "at its own temperature, so grades may vary"
    NO_SCHEMA = "with the schema in the prompt"


# In this order: vLLM names max_completion_tokens when either limit leaves no room for the prompt.
_CALLED_FOR_BY = {
    Concession.NO_LIMIT: re.compile(r"tokens\W* is too large|maximum context length|max_\w*tokens\W* must be"),
    Concession.OTHER_LIMIT: re.compile(r"max_completion_tokens"),
    Concession.NO_TEMPERATURE: re.compile(r"temperature"),
    Concession.NO_SCHEMA: re.compile(r"response.format|json.schema|output.(config|format)|structured.output"),
}


@dataclass
class Rejection(Exception):
    """`codes` holds the error's type, code and parameter, wherever the provider puts them."""

    status: int
    message: str
    codes: set[str]
    flagged: bool
    headers: Mapping[str, str]

    @classmethod
    def read(cls, status: int, body: Any, headers: Mapping[str, str]) -> "Rejection":
        if isinstance(body, dict):
            body = body.get("error") or body
        error = _fields(body)
        metadata, details = _fields(error.get("metadata")), _fields(error.get("details"))
        named = [error.get(key) for key in ("type", "code", "param", "error_type")]
        named += [metadata.get("error_type"), details.get("error_code")]
        message = str(error.get("message") or body or "")
        if metadata.get("raw"):  # OpenRouter's own message is then only "Provider returned error"
            message += f": {metadata['raw']}"
        codes = {code for code in named if isinstance(code, str)}
        return cls(status, message, codes, "flagged_input" in metadata, headers)

    @classmethod
    def inside_a_200(cls, error: Any) -> "Rejection":
        """A gateway sends 200 before the model has answered. The status that it would have sent is the code."""
        code = _fields(error).get("code")
        return cls.read(code if isinstance(code, int) and code >= 400 else 500, error, {})

    @property
    def is_refusal(self) -> bool:
        blocked = self.status == 403 and _REFUSED.search(self.message)
        return bool(self.flagged or blocked or self.codes & _REFUSED_CODES)

    @property
    def is_spent(self) -> bool:
        return bool(self.status == 402 or _SPENT.search(self.message) or any(map(_SPENT_CODE.search, self.codes)))

    @property
    def is_outage(self) -> bool:
        return self.status in (408, 409, 429) or self.status >= 500

    @property
    def concessions(self) -> list[Concession]:
        """Those that might get the request accepted. Some servers answer a field that they lack with 500 or 501."""
        if self.status not in (400, 422, 500, 501) or self.is_refusal or self.is_spent:
            return []
        said = " ".join([self.message, *self.codes]).lower()
        return [concession for concession, words in _CALLED_FOR_BY.items() if words.search(said)]

    @property
    def pause(self) -> float | None:
        """The seconds that the server asks us to wait."""
        for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
            if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text := self.headers.get(header, "")):
                return float(text) * unit
        return None


def _fields(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
