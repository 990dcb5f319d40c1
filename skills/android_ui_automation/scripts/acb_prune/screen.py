"""Read each kind of UI dump into the same list of nodes."""

import re
from itertools import islice
from xml.parsers import expat

Node = tuple[int, dict[str, str]]  # depth, and attributes under uiautomator's names
MAX_BYTES = 32 << 20
MAX_DEPTH = 1000
MAX_RESULTS = 1000  # lines that are tried as a tool's JSON result
CHUNK = 1 << 16
# A phone may print anything around a dump: a stack trace with `<init>`, warnings, a prompt. These
# find its start.
XML = r"""<(?:hierarchy|displays|node)\b[^<>]*>\s*<|<[A-Za-z][\w.$:-]*\s[^<]*?\bbounds\s*=\s*["']"""
TREE = r"(?ms)^ *[▶◢] \[[^\]\n]{0,200}\](?:(?!^ *[▶◢] \[).)*?⮞ \["
RESULT = r'(?m)^[ \t]*(?=\{\s*")'


class DumpError(ValueError):
    """The dump cannot be used. The message names the cause and what to do."""

    def __init__(self, english: str = "", chinese: str = "") -> None:
        super().__init__(english)
        self.messages = {"en": english, "zh": chinese or english}


class _Closed(Exception):
    """The outermost element has ended, so what follows is no longer XML."""


def _mend(reference: re.Match[str]) -> str:
    """Some Android versions write emoji as surrogate pairs, and control characters, which XML
    forbids."""
    units = "".join(chr(int(number)) for number in re.findall(r"\d+", reference[0]))
    text = units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(" " if character < " " else character for character in text)


def _read_element(dump: bytes, position: int, nodes: list[Node]) -> int:
    """Add the nodes of the element that starts at `position`, and say where to look for the
    next."""
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise DumpError(
                f"The dump is nested deeper than the limit of {MAX_DEPTH} levels.",
                f"界面树的嵌套超过了 {MAX_DEPTH} 层的上限。",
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
    parser.StartElementHandler, parser.EndElementHandler = start, end
    try:
        for at in range(position, len(dump), CHUNK):
            parser.Parse(dump[at : at + CHUNK])
        parser.Parse(b"", True)
    except _Closed as closed:
        position += max(1, closed.args[0])
    except expat.ExpatError as error:
        raise DumpError(
            f"The XML is cut off or damaged ({error}). Dump the screen again.",
            f"XML 被截断或已损坏（{error}）。请重新导出界面。",
        ) from None
    return position


def _from_xml(text: str) -> list[Node]:
    """Every window, whatever stands between them."""
    if "<!ENTITY" in text:
        raise DumpError(
            "The dump declares entities, which no UI dump does. Dump the screen again.",
            "文件里声明了 XML 实体，界面树不会这样。请重新导出界面。",
        )
    if "&#" in text:
        text = re.sub(r"(?:&#(?:5[5-7]\d{3}|[12]?\d|3[01]);)+", _mend, text)
    nodes: list[Node] = []
    dump, position, root = text.encode(errors="surrogatepass"), 0, re.compile(XML.encode())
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
            values, node["resource-id"] = before, name.strip()
        before, found, description = (" " + values).rpartition(' D: "')
        if found and (not before or before.endswith('"')):
            values, node["content-desc"] = before.strip(), description.rstrip()[:-1]
        node["text"] = values.strip()[4:-1]
        node["clickable"] = str(mark == "▶").lower()
        node["scrollable"] = str(kind.endswith(("ScrollView", "RecyclerView", "ListView"))).lower()
        nodes.append((len(indent) // 2, node))
    return nodes


def _start(text: str) -> tuple[int, bool]:
    """Where the first dump starts, else the text's end; and whether it is Operit's text tree."""
    xml, tree = re.search(XML, text), re.search(TREE, text) if "⮞" in text else None
    return min(
        (xml.start() if xml else len(text), False), (tree.start() if tree else len(text), True)
    )


def _unwrapped(text: str) -> str:
    """The dump inside a tool's JSON result, if it comes in one."""
    start, broken = _start(text)[0], False
    for line in (
        islice(re.finditer(RESULT, text[:start]), MAX_RESULTS) if "{" in text[:start] else ()
    ):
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
        raise DumpError(
            "The JSON is cut off or damaged. Save the tool's whole result.",
            "JSON 被截断或已损坏。请保存工具的完整结果。",
        )
    return text


def xml_of(text: str) -> str | None:
    """The text that holds a dump's XML. Operit's page text has none."""
    text = _unwrapped(text)
    return None if _start(text)[1] else text


def read_screen(text: str) -> list[Node]:
    """Nodes in document order."""
    if not (text := text.removeprefix("\ufeff").strip()):
        raise DumpError(
            "The dump is empty. Dump the screen again once it has stopped moving.",
            "界面树是空的。请等界面不再变化后重新导出。",
        )
    text = _unwrapped(text.replace("\r\n", "\n").replace("\r", "\n"))
    start, is_tree = _start(text)
    if nodes := _from_tree(text[start:]) if is_tree else _from_xml(text):
        return nodes
    raise DumpError(
        "No UI nodes found. Pass uiautomator, accessibility or Appium XML, or Operit's page text.",
        "没有找到界面节点。请提供 uiautomator、无障碍或 Appium 的 XML，或 Operit 的页面文本。",
    )
