"""Jinja templates of self-contained HTML pages, which load no external resources."""

import base64
import hashlib
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from prepwise.core.text import escape_control_characters, format_count
from prepwise.render.document import abbreviate_names
from prepwise.render.fragment import to_fragment
from prepwise.version import __version__

_BASE_TEMPLATE = "page"


@cache
def load_page_template(name: str = _BASE_TEMPLATE, package: str = "prepwise.render") -> Template:
    """Load the template `name`.html from `package`, with its CSS and JavaScript inlined.

    The base template has no script. Any other extends it, and needs the files `name`.css and `name`.js.
    """
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("prepwise.render")])
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_escape_plain_string,
    )
    environment.filters |= {
        "render_blocks": lambda blocks: Markup(to_fragment(blocks)),
        "format_name_list": abbreviate_names,
        "format_count": format_count,
        "format_number": "{:,}".format,
    }

    def read_asset(filename: str) -> str:
        return loader.get_source(environment, filename)[0]

    style, script = read_asset(f"{_BASE_TEMPLATE}.css"), ""
    if name != _BASE_TEMPLATE:
        style += read_asset(f"{name}.css")
        script = read_asset(f"{name}.js")
    environment.globals |= {
        "style": Markup(style),
        "script": Markup(script),
        # The Content-Security-Policy allows only the script with this hash.
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "version": __version__,
    }
    return environment.get_template(f"{name}.html")


def _escape_plain_string(value: object) -> object:
    """Escape control characters, since a saved page may be printed to a terminal. `Markup` is left unchanged."""
    return escape_control_characters(value) if type(value) is str else value
