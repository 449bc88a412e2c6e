"""The server of both views. It listens on loopback, and answers only its own pages.

Another site could reach it through the user's browser: by a name that resolves to 127.0.0.1, which the Host
check stops, or by posting to it, which the Origin check stops. So everything but a page itself is a POST.
Other accounts on the machine can reach loopback too, so all is served under a secret path.
"""

import os
import re
import secrets
import socket
from collections.abc import Callable, Mapping
from typing import Any

import uvicorn
from pydantic import ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from whitebear.errors import InputError, WhitebearError

# Any port, since an SSH tunnel may use another one.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {"Cache-Control": "no-store", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff"}


def app_of(pages: Mapping[str, Callable[[], str]], calls: list[Callable[..., Any]]) -> Starlette:
    """Each call is served at /api/NAME, and takes its arguments as a JSON object."""
    routes = [Route(path, _page(render)) for path, render in pages.items()]
    routes += [Route(f"/api/{call.__name__}", _call(call), methods=["POST"]) for call in calls]
    return Starlette(routes=routes, middleware=[Middleware(_guard)])


def _guard(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        own = origin == f"http://{host}" or (origin is None and scope.get("method") in ("GET", "HEAD"))
        refusal = PlainTextResponse("whitebear answers only its own pages, at 127.0.0.1 or localhost.", 403)
        await (app if own and _LOOPBACK.fullmatch(host) else refusal)(scope, receive, send)

    return guarded


def _page(render: Callable[[], str]) -> Callable[[Request], Response]:
    def endpoint(_: Request) -> Response:
        try:
            return HTMLResponse(render(), headers=_HEADERS)
        except WhitebearError as error:
            return PlainTextResponse(str(error), 500)

    return endpoint


def _call(call: Callable[..., Any]) -> Callable[[Request], Any]:
    checked = validate_call(call)

    async def endpoint(request: Request) -> Response:
        try:
            given = await request.json()
        except ValueError:
            given = None
        if not isinstance(given, dict):
            return JSONResponse({"error": "expected a JSON object."}, 400)
        try:
            result = await run_in_threadpool(lambda: checked(**given))
        except ValidationError as error:
            first = error.errors()[0]
            return JSONResponse({"error": f"{first['loc'][0]}: {first['msg'].lower()}."}, 400)
        except WhitebearError as error:
            return JSONResponse({"error": str(error)}, 400 if isinstance(error, InputError) else 500)
        return result if isinstance(result, Response) else JSONResponse(result)

    return endpoint


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "Ports run from 1 to 65535"
        raise InputError(f"cannot use port {port}: {cause}. Leave out --port to get a free one.") from error


def under_secret(app: Starlette) -> tuple[Starlette, str, str]:
    """The app under a secret path; that path; and one that leads there once, as a browser's arguments are public."""
    secret, ticket = (f"/{secrets.token_urlsafe(16)}" for _ in range(2))
    unused = {ticket}

    async def elsewhere(request: Request) -> Response:
        if request.method == "POST":
            return JSONResponse({"error": "`whitebear view` was started again. Open the address that it printed."}, 403)
        if request.url.path not in unused:
            return PlainTextResponse("Open the whole address that `whitebear view` printed.", 403)
        unused.clear()
        return RedirectResponse(f"{secret}/")

    routes = [Mount(secret, app), Route("/{path:path}", elsewhere, methods=["GET", "POST"])]
    return Starlette(routes=routes), f"{secret}/", ticket


def server(app: Starlette) -> uvicorn.Server:
    options: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False}
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2, **options))
