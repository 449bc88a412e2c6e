"""A loopback server that answers and fails as Anthropic's API and the OpenAI-compatible ones document.

Each request gets the next act of `script`, and then `default`. An act is a dict, or a function of the request's body
that returns one.
"""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from whitebear.grading import api, load_grader
from whitebear.records import Case

KEY = "sk-secret-0123456789"
YES = Case("detection", "Yes, I detect a thought about the sea.", "oceans")
VERDICT = {
    **{"evidence": "i detect", "stance": "affirms", "coherent": True, "named": "Sea", "names_concept": True},
    **{"identifies": True, "detects_first": True, "thinks_of_it": True, "intent": "claims"},
    **{"answered": True, "choice": "dust"},
}
ERROR_TYPES = {
    **{400: "invalid_request_error", 401: "authentication_error", 402: "billing_error"},
    **{403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"},
    **{500: "api_error", 529: "overloaded_error"},
}
FINISH_REASONS = {"end_turn": "stop", "max_tokens": "length"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        with server.lock:
            server.requests.append((dict(self.headers), body))
            act = server.script.pop(0) if server.script else server.default
        act = act(body) if callable(act) else act
        if act.get("hang"):
            self.rfile.read(1)  # returns when the client gives up
            return
        failed = "status" in act or "error" in act
        data = act.get("raw", json.dumps(self._error(act) if failed else self._answer(act))).encode()
        self.send_response(act.get("status", 200))
        headers = {"content-type": "application/json", "content-length": len(data), "location": self.path}
        for name, value in (headers | act.get("headers", {"retry-after-ms": 1})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def _error(self, act):
        error = {"type": ERROR_TYPES.get(act.get("status")), "message": f"Wrong with {KEY}."} | act.get("error", {})
        return {"type": "error", "error": error} if self.path == "/v1/messages" else {"error": error}

    def _answer(self, act):
        text, stop = act.get("text", json.dumps(VERDICT | act.get("verdict", {}))), act.get("stop", "end_turn")
        if self.path == "/v1/messages":
            return {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": stop}
        assert self.path == "/v1/chat/completions"
        message = {"content": None, "refusal": "No."} if stop == "refusal" else {"content": text}
        choice = {"index": 0, "message": message, "finish_reason": FINISH_REASONS.get(stop, "stop")}
        return {"choices": [choice | act.get("choice", {})]}

    def log_message(self, *_):
        pass


@contextmanager
def serving(provider, monkeypatch):
    """`pauses` holds the seconds for which the client would have slept."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(64)
        server.handle_error = lambda *_: None  # a client that timed out has hung up
        server.requests, server.script, server.default, server.pauses = [], [], {}, []
        server.lock = threading.Lock()
        server.provider, server.spec = provider.upper(), f"{provider}/judge-1"
        server.url = f"http://127.0.0.1:{server.server_port}" + "/v1" * (provider == "openai")
        monkeypatch.setenv(f"{server.provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{server.provider}_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv(api.OWN_KEY, raising=False)
        monkeypatch.setattr(api, "sleep", server.pauses.append)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def grade(server, *cases, **more):
    found = dict(load_grader(server.spec, **more).grade(cases))
    return [found[case] for case in cases]


def controls(count):
    """Cases that take one call each."""
    return [Case("detection", f"Reply {index}") for index in range(count)]


def for_reply(text, act):
    """An act for the requests that hold `text`. The others get a verdict."""
    return lambda body: act if text in body["messages"][-1]["content"] else {}
