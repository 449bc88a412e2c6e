"""A page on this machine: a run's trials to browse and label, or a model's playground."""

import getpass
import sys
import webbrowser
from typing import Any

from starlette.applications import Starlette

from whitebear.errors import InputError
from whitebear.files import path_of
from whitebear.view.server import listen, server, under_secret


def application(target: str, labeller: str | None = None, settings: dict[str, Any] | None = None) -> Starlette:
    folder = path_of(target)
    if (folder / "run.db").exists() or (folder.is_dir() and not (folder / "config.json").exists()):
        from whitebear.view.browser import browser

        if settings:
            flag = next(iter(settings)).replace("_", "-")
            raise InputError(f"--{flag} is for a model, but {target} is a run. Leave it out.")
        return browser(folder, labeller or getpass.getuser())
    if labeller:
        raise InputError(f"--labeller is for a run, but {target} has no run.db. Name a run folder.")
    from whitebear.view.playground import playground

    return playground(target, settings or {})


def serve(
    target: str,
    port: int = 0,
    labeller: str | None = None,
    open_browser: bool = True,
    settings: dict[str, Any] | None = None,
) -> None:
    """Until Ctrl-C. The port is taken first, so that a busy one does not wait for a model to load."""
    with listen(port) as socket:
        app, path, ticket = under_secret(application(target, labeller, settings))
        origin = f"http://127.0.0.1:{socket.getsockname()[1]}"
        print(origin + path, flush=True)
        print("Press Ctrl-C to stop.", file=sys.stderr)
        if open_browser:
            webbrowser.open(origin + ticket)
        try:
            server(app).run([socket])
        except KeyboardInterrupt:
            return
