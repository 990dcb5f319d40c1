"""Blocks as HTML, for a notebook or the report's page. Jinja escapes every text."""

from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from acb.report.blocks import Block
from acb.words import pieces

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader  # a command that only prints does without it

    templates = Environment(loader=PackageLoader("acb.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {
        "pieces": pieces,
        "kind": lambda block: type(block).__name__,
        "base64": lambda data: b64encode(data).decode(),
    }
    return templates


def as_html(blocks: Iterable[Block], template: str = "blocks.html", **values: Any) -> str:
    return _templates().get_template(template).render(blocks=blocks, **values)
