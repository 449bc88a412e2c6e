"""From a template to a page. Text is escaped, and the page's policy lets only our own script run."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from whitebear.errors import InputError
from whitebear.files import replacing
from whitebear.findings import flags, show
from whitebear.report import circuit, drawing, vega


def _prose(text: str) -> Markup:
    """Sets the `code`, --flags and minus signs of text that was written for the terminal."""
    signed = re.sub(r"(?<![^\s(])-(?=\d)", "−", str(escape(text)))
    return Markup(re.sub(r"`([^`]+)`|(?<!\S)(--[a-z][a-z-]+)", r"<code>\1\2</code>", signed))


@cache
def _templates(package: str) -> Environment:
    loaders = [PackageLoader(name, "assets") for name in (package, "whitebear.report")]
    templates = Environment(loader=ChoiceLoader(loaders), autoescape=True, undefined=StrictUndefined, trim_blocks=True)

    def inline(*names: str) -> Markup:
        folders = [files(name) / "assets" for name in (package, "whitebear.report")]
        paths = [next(folder / name for folder in folders if (folder / name).is_file()) for name in names]
        return Markup("\n".join(path.read_text("utf-8") for path in paths))

    templates.globals |= {"inline": inline, "legend_of": drawing.legend, "panels_of": drawing.for_page}
    templates.globals |= {"can_draw": vega.can_draw, "as_text": drawing.as_text}
    templates.globals |= {"shade": circuit.shade, "effects": circuit.EFFECTS, "roles": circuit.ROLES}
    templates.filters |= {
        "show": lambda value, unit="share": show(value, unit).replace("-", "−"),
        "prose": _prose,
        "flags": flags,
        "count_of": "{:,}".format,
        "sha256": lambda text: base64.b64encode(hashlib.sha256(text.encode()).digest()).decode(),
    }
    return templates


def render(template: str, package: str = "whitebear.report", **values: Any) -> str:
    """Templates, styles and scripts are looked for in `package`'s assets, then in the report's."""
    return _templates(package).get_template(template).render(**values)


def require_html(to: Path) -> None:
    if to.suffix.lower() not in (".html", ".htm") or to.is_dir():
        raise InputError(f"cannot write the report to {to}: expected a file that ends in .html.")


def write(template: str, to: Path, own: bool = False, **values: Any) -> Path:
    with replacing(to, own) as scratch:
        scratch.write_text(render(template, **values), "utf-8", "replace", "\n")
    return to
