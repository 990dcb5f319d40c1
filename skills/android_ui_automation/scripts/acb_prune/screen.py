"""Read each kind of UI dump into the same list of nodes."""

import re
from itertools import islice
from xml.parsers import expat

from acb_prune.words import problem

Node = tuple[int, dict[str, str]]  # depth, and attributes under uiautomator's names
MAX_BYTES = 32 << 20
MAX_DEPTH = 1000
MAX_RESULTS = 1000  # lines that are tried as a tool's JSON result
CHUNK = 1 << 16
# A phone may print anything around a dump: a stack trace with `<init>`, warnings, a prompt. These
# find its start.
XML = (
    r"<(?:hierarchy|displays|node)\b[^<>]*>\s*<"
    r"""|<[A-Za-z][\w.$:-]*\s[^<]*?\bbounds\s*=\s*["']"""
)
TREE = r"(?ms)^ *[▶◢] \[[^\]\n]{0,200}\](?:(?!^ *[▶◢] \[).)*?⮞ \["
RESULT = r'(?m)^[ \t]*(?=\{\s*")'


class _Closed(Exception):
    """The outermost element has ended, so what follows is no longer XML."""


def _mend(reference: re.Match[str]) -> str:
    """Some Android versions write control characters and halves of emoji, which XML forbids."""
    units = "".join(chr(int(number)) for number in re.findall(r"\d+", reference[0]))
    text = units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(" " if character < " " else character for character in text)


def _read_element(dump: bytes, position: int, nodes: list[Node]) -> int:
    """Add the nodes of the element at `position`, and say where to look for the next."""
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise problem(
                "The dump is nested deeper than the limit of {limit} levels.", limit=MAX_DEPTH
            )
        if "bounds" in attributes and tag not in ("window", "hierarchy"):
            attributes.setdefault("class", tag)
            nodes.append((depth, attributes))

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        if not depth:
            raise _Closed(parser.CurrentByteIndex)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    try:
        for at in range(position, len(dump), CHUNK):
            parser.Parse(dump[at : at + CHUNK])
        parser.Parse(b"", True)
    except _Closed as closed:
        position += max(1, closed.args[0])
    except expat.ExpatError as error:
        raise problem(
            "The XML is cut off or damaged ({why}). Dump the screen again.", why=error
        ) from None
    return position


def _from_xml(text: str) -> list[Node]:
    """Every window, whatever stands between them."""
    if "<!ENTITY" in text:
        raise problem("The dump declares entities, which no UI dump does. Dump the screen again.")
    if "&#" in text:
        text = re.sub(r"(?:&#(?:5[5-7]\d{3}|[12]?\d|3[01]);)+", _mend, text)
    nodes: list[Node] = []
    dump = text.encode(errors="surrogatepass")
    root = re.compile(XML.encode())
    position = 0
    while found := root.search(dump, position):
        position = _read_element(dump, found.start(), nodes)
    return nodes


def _from_tree(text: str) -> list[Node]:
    """Operit's text tree. Its values are unescaped and may span lines."""
    parts = re.split(r"^( *)([▶◢]) \[([^\]\n]{0,200})\] ?", text, flags=re.M)
    nodes = []
    for indent, mark, kind, rest in zip(
        parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True
    ):
        values, _, bounds = rest.rpartition("⮞ ")
        node = {"class": kind, "bounds": bounds.partition("\n")[0].strip()}
        before, found, name = values.rpartition("ID: ")
        if found and not name.endswith('" '):
            node["resource-id"] = name.strip()
            values = before
        before, found, description = (" " + values).rpartition(' D: "')
        if found and (not before or before.endswith('"')):
            node["content-desc"] = description.rstrip()[:-1]
            values = before.strip()
        node["text"] = values.strip()[4:-1]
        node["clickable"] = str(mark == "▶").lower()
        node["scrollable"] = str(kind.endswith(("ScrollView", "RecyclerView", "ListView"))).lower()
        nodes.append((len(indent) // 2, node))
    return nodes


def _start(text: str) -> tuple[int, bool]:
    """Where the first dump starts, else the text's end; and whether it is Operit's text tree."""
    xml = re.search(XML, text)
    tree = re.search(TREE, text) if "⮞" in text else None
    xml_start = xml.start() if xml else len(text)
    if tree and tree.start() < xml_start:
        return tree.start(), True
    return xml_start, False


def _unwrapped(text: str) -> str:
    """The dump inside a tool's JSON result, if it comes in one."""
    start, _ = _start(text)
    if "{" not in text[:start]:
        return text
    broken = False
    for line in islice(re.finditer(RESULT, text[:start]), MAX_RESULTS):
        import json

        try:
            result, _ = json.JSONDecoder().raw_decode(text, line.end())
        except (ValueError, RecursionError):
            broken = True
            continue
        inner = result.get("data") or result.get("output")
        if isinstance(inner, str) and _start(inner)[0] < len(inner):
            return inner
    if broken and start == len(text):
        raise problem("The JSON is cut off or damaged. Save the tool's whole result.")
    return text


def xml_of(text: str) -> str | None:
    """The text that holds a dump's XML. Operit's page text has none."""
    text = _unwrapped(text)
    return None if _start(text)[1] else text


def read_screen(text: str) -> list[Node]:
    """Nodes in document order."""
    if not (text := text.removeprefix("\ufeff").strip()):
        raise problem("The dump is empty. Dump the screen again once it has stopped moving.")
    text = _unwrapped(text.replace("\r\n", "\n").replace("\r", "\n"))
    start, is_tree = _start(text)
    if nodes := _from_tree(text[start:]) if is_tree else _from_xml(text):
        return nodes
    raise problem(
        "No UI nodes found. Pass uiautomator, accessibility or Appium XML, or Operit's page text."
    )
