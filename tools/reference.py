"""Make docs/reference.md from the public names' docstrings."""

import inspect
import re
from pathlib import Path
from typing import Any

import acb

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference.md"
FIRST = acb.__all__[: acb.__all__.index("Account")]
# The other names go by where they are defined. The first that fits counts.
TOPICS = {
    "Figures": ("acb.present.plots", "acb.present.export"),
    "Statistics": ("acb.stats", "acb.answer", "acb.present"),
    "Replays and hand-offs": ("acb.replay", "acb.api", "acb.packing"),
    "Prompts and screens": ("acb.prefix", "acb.screens", "acb_prune"),
    "The account and its settings": ("acb",),
}
OPENING = """# Reference

Every public name, from its docstring: `make reference` writes this page, and the tests run its
examples. In them, `account` is `acb.load(acb.SAMPLE)`, the simulated sample. `acb.FAULTY_SAMPLE` is
another with planted faults. You will seldom need more than the first section.
"""


def _topic(name: str) -> str:
    if name in FIRST:
        return "Start here"
    module = getattr(acb, name).__module__
    return next(topic for topic, places in TOPICS.items() if module.startswith(places))


def _call(name: str, own: Any) -> str:
    if inspect.isclass(own):
        return f"acb.{name}"
    parameters = inspect.signature(own).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return f"{name if '.' in name else f'acb.{name}'}{inspect.Signature(bare)}"


def _as_markdown(docstring: str) -> str:
    """Sections of names become lists, and the example a block of code."""
    text, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.M)
    for heading, body in zip(rest[::2], rest[1::2], strict=True):
        if heading == "Examples":
            text += f"```pycon\n{body.strip()}\n```\n\n"
        elif heading == "Notes":
            text += body
        else:
            body = re.sub(r"^(\S.*)\n(?= )", r"- `\1`:\n", body, flags=re.M)
            body = re.sub(r"^([^-\s].*)$", r"- `\1`", body, flags=re.M)
            text += f"**{heading}**\n\n{body}"
    return text.strip()


def _entry(name: str, own: Any) -> str:
    words = _as_markdown(inspect.getdoc(own) or "")
    return f"### {name}\n\n`{_call(name, own)}`\n\n{words}\n"


def page() -> str:
    names = [name for name in acb.__all__ if callable(getattr(acb, name))]
    parts = [OPENING]
    for topic in ["Start here", *reversed(TOPICS)]:
        parts.append(f"## {topic}\n")
        for name in (name for name in names if _topic(name) == topic):
            parts.append(_entry(name, getattr(acb, name)))
            if name == "Account":
                parts.append(_entry("account.tweak", acb.Account.tweak))
                parts.append(_entry("account.where", acb.Account.where))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
