from pages import chromium, page  # noqa: F401
