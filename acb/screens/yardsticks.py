"""What our pruner is measured against. These use lxml, so they share no code with it."""

import re
from collections import Counter
from typing import Any

from lxml import etree

ACTIONS = ("clickable", "long-clickable", "scrollable", "checkable")
TREE_KEEPS = ("Button", "TextView", "EditText", "ScrollView", "Switch", "ImageView")
TREE_TEXT = 30  # characters


def _parse(dump: str) -> Any:
    markup = dump[dump.find("<") : dump.rfind(">") + 1]
    body = re.sub(r"<\?xml[^>]*>", "", markup)
    parser = etree.XMLParser(resolve_entities=False, recover=True)
    return etree.fromstring(f"<screen>{body}</screen>", parser)


def _short_class(node: Any) -> str:
    return str(node.get("class", "")).rpartition(".")[2]


def corners(bounds: str) -> list[int]:
    """Left, top, right and bottom, from "[0,0][1080,200]"."""
    return [int(number) for number in re.findall(r"-?\d+", bounds)]


def attributes(dump: str) -> list[tuple[str, str]]:
    """The name and value of every attribute of every node."""
    return [pair for node in _parse(dump).iter(etree.Element) for pair in node.items()]


def published_rule(dump: str) -> str:
    """The published pruning rule, faults included.

    It gives nothing for Appium dumps, or after a status line.
    """
    if not dump.lstrip().startswith("<"):
        return ""
    lines: list[str] = []
    for node in _parse(dump).iter("node"):
        label = node.get("text") or node.get("content-desc") or ""
        flags = "".join(name[0] for name in (*ACTIONS, "selected") if node.get(name) == "true")
        bounds = node.get("bounds")
        if (label or flags) and node.get("visible-to-user") != "false":
            lines.append(f"{len(lines)}|{_short_class(node)}|{label}|{bounds}|{flags}\n")
    return "".join(lines)


def _tree_line(node: Any, depth: int) -> str:
    mark = "▶" if node.get("clickable") == "true" else "◢"
    words = [mark, f"[{_short_class(node)}]"]
    if text := node.get("text"):
        shown = text if len(text) <= TREE_TEXT else text[: TREE_TEXT - 3] + "..."
        words.append(f'T: "{shown}"')
    if description := node.get("content-desc"):
        words.append(f'D: "{description}"')
    if name := node.get("resource-id"):
        words.append(f"ID: {name}")
    words += ["⮞", node.get("bounds")]
    return "  " * depth + " ".join(words) + "\n"


def _tree(node: Any, depth: int) -> str:
    is_on_screen = "bounds" in node.attrib
    child_depth = depth + 1 if is_on_screen else depth
    below = "".join(_tree(child, child_depth) for child in node.iterchildren(etree.Element))
    has_label = node.get("text") or node.get("content-desc")
    is_control = node.get("clickable") == "true" or _short_class(node) in TREE_KEEPS
    if is_on_screen and (below or has_label or is_control):
        return _tree_line(node, depth) + below
    return below


def text_tree(dump: str) -> str:
    """The text that Operit's page tool would return, rebuilt from its documented rules."""
    return _tree(_parse(dump), depth=0)


def _has_area(bounds: str) -> bool:
    if len(corners(bounds)) != 4:
        return False
    left, top, right, bottom = corners(bounds)
    return right > left and bottom > top


def targets(dump: str) -> Counter[str]:
    """The bounds of every visible node that can be acted on and has an area."""
    acts = " or ".join(f"@{name}='true'" for name in ACTIONS) + " or contains(@class, 'EditText')"
    hidden = "@visible-to-user='false' or @displayed='false'"
    found = _parse(dump).xpath(f"//*[({acts}) and not({hidden})]/@bounds")
    return Counter(str(bounds) for bounds in found if _has_area(bounds))
