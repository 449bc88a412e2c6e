"""Fixtures for tests in headless Chromium, and a server on loopback."""

import os
import shutil
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from whitebear.view.server import listen, server, under_secret

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


# Not for the session: while Playwright is open its event loop runs, and other tests could not start theirs.
@pytest.fixture(scope="module")
def chromium():
    found = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=FLAGS)


@pytest.fixture
def page(chromium):
    """It fails its test on a script error, a breach of the page's policy, or a request to another host."""
    opened, faults = chromium.new_page(viewport={"width": 1280, "height": 860}), []
    opened.set_default_timeout(PATIENCE)
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    opened.on("pageerror", lambda error: faults.append(str(error)))
    opened.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
    opened.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield opened
    opened.close()
    assert not faults


@contextmanager
def serving(app):
    with listen(0) as socket:
        app, path, _ = under_secret(app)
        running = server(app)
        thread = threading.Thread(target=running.run, args=([socket],))
        address = f"http://127.0.0.1:{socket.getsockname()[1]}{path}".rstrip("/")
        thread.start()
        try:
            yield address
        finally:
            running.should_exit = True
            thread.join()


def origin_of(address):
    return "/".join(address.split("/")[:3])
