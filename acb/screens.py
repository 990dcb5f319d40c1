"""Find UI dumps, and measure pruning on them. All but our own pruner is done with lxml, as an
independent check."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from lxml import etree

from acb.places import SAMPLE_SCREENS
from acb.skills import DENSE, DumpError, InputError, estimate_tokens, prune, xml_of
from acb.text_files import read_text
from acb.words import problem

Screens = str | Path | Sequence[str | Path] | None  # a dump, a folder of them, or several of either
SUFFIXES = (".xml", ".txt", ".json")
HEAD_BYTES = 1 << 16
XML_OPENING = re.compile(rb"<(hierarchy|node|displays|window)[\s>]|\sbounds=\\?[\"']\[")
TREE_LINE = re.compile(rb"\[[\w.$]+\] .*\[-?\d+,-?\d+\]\[|UI Elements:")
ACTIONS = ("clickable", "long-clickable", "scrollable", "checkable")
TREE_KEEPS = ("Button", "TextView", "EditText", "ScrollView", "Switch", "ImageView")
TREE_TEXT = 30  # characters
ATTRIBUTE_KINDS = {
    "text": "text",
    "content-desc": "text",
    "bounds": "bounds",
    "class": "names",
    "package": "names",
    "resource-id": "names",
}
COUNTS = ["bytes", "pruned_bytes", "targets", "targets_lost"]
SAVINGS = ["saving", "published_rule_saving", "token_saving", "saving_on_text_tree"]


class Dump(NamedTuple):
    file: Path
    text: str
    lines: list[str]  # pruned
    xml: str | None  # page text has none


class Dumps(NamedTuple):
    """Largest first. `errors` has each dump that cannot be read, and `passed_over` the files that
    are no dumps."""

    read: list[Dump]
    errors: dict[Path, InputError]
    passed_over: list[Path]


def may_be_dump(file: Path) -> bool:
    """By its opening alone, since a history in the same folder can be very large."""
    suffix = file.suffix.lower()
    if suffix not in SUFFIXES or file.name.startswith("."):
        return False
    try:
        with file.open("rb") as stored:
            head = stored.read(HEAD_BYTES).replace(b"\0", b"")  # which lets UTF-16 match too
    except OSError:
        return suffix == ".xml"
    if suffix == ".json" and not re.search(rb'"(data|output)"\s*:\s*"', head):
        return False
    is_failed_dump = suffix == ".xml" and not re.search(
        rb"<\w", head
    )  # empty, or only the tool's error
    return is_failed_dump or bool(XML_OPENING.search(head) or TREE_LINE.search(head))


def _places(screens: Screens) -> list[Path]:
    screens = screens or SAMPLE_SCREENS
    return [
        Path(place).expanduser()
        for place in ([screens] if isinstance(screens, str | Path) else screens)
    ]


def _files(screens: Screens) -> tuple[list[Path], list[Path]]:
    """The dumps, and the rest. A file that was named is taken for a dump."""
    places = _places(screens)
    if absent := [place for place in places if not place.exists()]:
        raise problem(
            "There is no folder or file {place}. Give the folder that holds your UI dumps.",
            place=absent[0].absolute(),
        )
    files = [
        file for place in places for file in sorted(place.glob("*")) or [place] if file.is_file()
    ]
    dumps = [file for file in dict.fromkeys(files) if file in places or may_be_dump(file)]
    if not dumps:
        raise problem(
            "No UI dumps in {place}. They are .xml, .txt or .json files from uiautomator, Appium "
            "or Operit's page tool.",
            place=", ".join(str(place.absolute()) for place in places),
        )
    return sorted(dumps, key=lambda file: -file.stat().st_size), [
        file for file in files if file not in dumps
    ]


def read_dumps(screens: Screens = None) -> Dumps:
    """By default, the sample screens. It is an error only if no dump can be read."""
    files, others = _files(screens)
    found = Dumps([], {}, others)
    for file in files:
        try:
            text = read_text(file)
            found.read.append(Dump(file, text, prune(text), xml_of(text)))
        except DumpError as error:
            found.errors[file] = problem(
                "{name}: {why}",
                name=file.name,
                why=InputError(error.messages["en"], error.messages["zh"]),
            )
        except InputError as error:
            found.errors[file] = error
    if not found.read:
        raise found.errors[files[0]]
    return found


def screen_evidence(screens: Screens) -> str:
    """The label for figures from these dumps."""
    is_sample = any(place.resolve().is_relative_to(SAMPLE_SCREENS) for place in _places(screens))
    return "simulated" if is_sample else "measured"


def _parse(dump: str) -> Any:
    body = re.sub(r"<\?xml[^>]*>", "", dump[dump.find("<") : dump.rfind(">") + 1])
    return etree.fromstring(
        f"<screen>{body}</screen>", etree.XMLParser(resolve_entities=False, recover=True)
    )


def _short_class(node: Any) -> str:
    return str(node.get("class", "")).rpartition(".")[2]


def published_rule(dump: str) -> str:
    """The published pruning rule, faults included: it gives nothing for Appium dumps or after a
    status line."""
    lines: list[str] = []
    for node in _parse(dump).iter("node") if dump.lstrip().startswith("<") else ():
        label = node.get("text") or node.get("content-desc") or ""
        flags = "".join(name[0] for name in (*ACTIONS, "selected") if node.get(name) == "true")
        if (label or flags) and node.get("visible-to-user") != "false":
            lines.append(
                f"{len(lines)}|{_short_class(node)}|{label}|{node.get('bounds')}|{flags}\n"
            )
    return "".join(lines)


def _tree_lines(node: Any, depth: int) -> Iterator[str]:
    """The text that Operit's page tool would return, rebuilt from its documented rules."""
    below = [
        line
        for child in node.iterchildren(etree.Element)
        for line in _tree_lines(child, depth + ("bounds" in node.attrib))
    ]
    text, description, name = (node.get(key, "") for key in ("text", "content-desc", "resource-id"))
    clickable = node.get("clickable") == "true"
    if "bounds" in node.attrib and (
        below or clickable or text or description or _short_class(node) in TREE_KEEPS
    ):
        text = text if len(text) <= TREE_TEXT else text[: TREE_TEXT - 3] + "..."
        values = (
            (text and f'T: "{text}" ')
            + (description and f'D: "{description}" ')
            + (name and f"ID: {name} ")
        )
        yield (
            f"{'  ' * depth}{'▶' if clickable else '◢'} [{_short_class(node)}] {values}⮞ "
            f"{node.get('bounds')}\n"
        )
    yield from below


def text_tree(dump: str) -> str:
    return "".join(_tree_lines(_parse(dump), 0))


def targets(dump: str) -> Counter[str]:
    """The bounds of every visible node that can be acted on and has an area."""
    acts = " or ".join(f"@{name}='true'" for name in ACTIONS) + " or contains(@class, 'EditText')"
    found = _parse(dump).xpath(
        f"//*[({acts}) and not(@visible-to-user='false' or @displayed='false')]/@bounds"
    )
    corners = (
        (bounds, [int(number) for number in re.findall(r"-?\d+", bounds)]) for bounds in found
    )
    return Counter(
        str(bounds) for bounds, at in corners if len(at) == 4 and at[2] > at[0] and at[3] > at[1]
    )


def _saving(smaller: str, larger: str) -> float | None:
    return 1 - len(smaller.encode()) / len(larger.encode()) if larger else None


def _measure(dump: Dump) -> dict[str, Any]:
    ours = "".join(line + "\n" for line in dump.lines)
    found = {
        "bytes": len(dump.text.encode()),
        "pruned_bytes": len(ours.encode()),
        "saving": _saving(ours, dump.text),
        "token_saving": 1 - estimate_tokens(ours, DENSE) / estimate_tokens(dump.text),
    }
    if (xml := dump.xml) is None:
        return found | {"saving_on_text_tree": found["saving"]}
    wanted, published = targets(xml), published_rule(xml)
    return found | {
        "published_rule_saving": _saving(published, dump.text) if published else None,
        "saving_on_text_tree": _saving(ours, text_tree(xml)),
        "targets": wanted.total(),
        "targets_lost": (wanted - Counter(line.split("|")[3] for line in dump.lines)).total(),
    }


def _noting(table: pd.DataFrame, dumps: Dumps) -> pd.DataFrame:
    table.attrs["errors"] = {file.name: error.messages for file, error in dumps.errors.items()}
    table.attrs["passed_over"] = [file.name for file in dumps.passed_over]
    return table


def pruning(place: Screens = None) -> pd.DataFrame:
    """Per screen, largest first: our saving beside the published rule's, and an audit that no
    target was lost.

    `place` is a dump or a folder of them; by default, the sample screens. `bytes` and
    `pruned_bytes` are sizes. `saving` and `published_rule_saving` (bytes), `token_saving`
    (estimated) and `saving_on_text_tree` (against Operit's page text) are shares from 0 to 1.
    `targets` can be acted on, and `targets_lost` of them were pruned away; both are missing for
    page text, which has no XML to audit. A dump that cannot be read has a row with no figures, and
    `.attrs["errors"]` says why. `.attrs["passed_over"]` names the folder's other files.
    """
    dumps = read_dumps(place)
    rows = {dump.file: _measure(dump) for dump in dumps.read} | dict.fromkeys(
        dumps.errors, dict[str, Any]()
    )
    stems = Counter(file.stem for file in rows)
    names = [file.stem if stems[file.stem] == 1 else file.name for file in rows]
    table = pd.DataFrame(
        rows.values(),
        index=pd.Index(names, name="screen"),
        columns=[*COUNTS[:2], *SAVINGS, *COUNTS[2:]],
    )
    counts = {name: "Int64" if table[name].hasnans else "int64" for name in COUNTS}
    table.attrs["units"] = dict.fromkeys(SAVINGS, "share")
    return _noting(table.astype(counts | dict.fromkeys(SAVINGS, "float64")), dumps)


def dump_bytes(place: Screens = None) -> pd.DataFrame:
    """Where the XML dumps' `bytes` go, by `kind`, and each kind's `share` from 0 to 1. Page text is
    not counted.

    `.attrs["screens"]` counts the dumps. For `place` and the other `.attrs`, see `pruning`.
    """
    dumps, spent = read_dumps(place), Counter[str]()
    documents = [xml for dump in dumps.read if (xml := dump.xml)]
    for xml in documents:
        spent["tags"] += len(xml.encode())
        for name, value in (
            pair for node in _parse(xml).iter(etree.Element) for pair in node.items()
        ):
            size = len(f' {name}="{value}"'.encode())
            spent["defaults" if value in ("", "false") else ATTRIBUTE_KINDS.get(name, "flags")] += (
                size
            )
            spent["tags"] -= size
    table = (
        pd.Series(spent, dtype="int64")
        .sort_values(ascending=False)
        .rename_axis("kind")
        .to_frame("bytes")
    )
    table["share"] = table.bytes / table.bytes.sum()
    table.attrs["screens"] = len(documents)
    return _noting(table, dumps)


def anchors(place: Screens = None) -> pd.DataFrame:
    """What is kept of one dump, or of a folder's largest: `class`, `label`, the pixels `left`,
    `top`, `right` and `bottom`, and `flags`. For `place` and `.attrs`, see `pruning`."""
    dumps = read_dumps(place)
    fields = [line.split("|") for line in dumps.read[0].lines]
    rows = [
        (kind, label, *map(int, re.findall(r"-?\d+", bounds)), flags)
        for _, kind, label, bounds, flags in fields
    ]
    return _noting(
        pd.DataFrame(rows, columns=["class", "label", "left", "top", "right", "bottom", "flags"]),
        dumps,
    )
