"""A cell's outputs, each for a browser and as plain text."""

import re
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader

TEMPLATES = Environment(loader=PackageLoader("acb", "notebook"), autoescape=True, trim_blocks=True)
LAYOUT: Any = TEMPLATES.get_template("outputs.html").module


@dataclass(frozen=True)
class Shown:
    markup: str
    text: str

    def _repr_html_(self) -> str:
        # Without these classes, JupyterLab reads the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{self.markup}</div>'

    def __repr__(self) -> str:
        return self.text


def display(*outputs: Any) -> None:
    """IPython comes with the `lab` extra, and `acb notebooks` must do without it."""
    from IPython.display import display

    display(*outputs)


def sentence(text: str, *, quiet: bool = False) -> Shown:
    """What stands in backticks is shown as code."""
    return Shown(LAYOUT.sentence(re.split(r"`([^`]+)`", text), quiet), text)


def verbatim(text: str) -> Shown:
    return Shown(LAYOUT.verbatim(text), text)
