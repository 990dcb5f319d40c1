"""Read each kind of UI dump into the same list of nodes."""

import re
from xml.parsers import expat

Node = tuple[int, dict[str, str]]  # depth, and attributes under uiautomator's names
MAX_BYTES = 32 << 20
MAX_DEPTH = 1000


class DumpError(ValueError):
    """The dump cannot be used. The message names the cause and what to do."""


def _mend(reference: re.Match[str]) -> str:
    """Some Android versions write emoji as surrogate pairs, and control characters, which XML forbids."""
    units = "".join(chr(int(number)) for number in re.findall(r"\d+", reference[0]))
    text = units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(" " if character < " " else character for character in text)


def _from_xml(text: str) -> list[Node]:
    if "<!DOCTYPE" in text or "<!ENTITY" in text:
        raise DumpError("The dump declares a DOCTYPE or entities, which no UI dump does. Dump the screen again.")
    if "&#" in text:
        text = re.sub(r"(?:&#(?:5[5-7]\d{3}|[12]?\d|3[01]);)+", _mend, text)
    nodes: list[Node] = []
    depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise DumpError(f"The dump is nested deeper than the limit of {MAX_DEPTH} levels.")
        if "bounds" in attributes and tag not in ("window", "hierarchy"):
            attributes.setdefault("class", tag)
            nodes.append((depth, attributes))

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    # One wrapper takes in several windows, and the status lines between them.
    body = text[text.find("<") : text.rfind(">") + 1].replace("<?xml ", "<?was-xml ")
    try:
        parser.Parse(f"<screen>{body}</screen>", True)
    except expat.ExpatError as error:
        raise DumpError(f"The XML is cut off or damaged ({error}). Dump the screen again.") from None
    return nodes


def _from_tree(text: str) -> list[Node]:
    """Operit's text tree. Its values are unescaped and may span lines."""
    parts = re.split(r"^( *)([▶◢]) \[([^\]\n]{0,200})\] ?", text, flags=re.M)
    nodes = []
    for indent, mark, kind, rest in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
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


def _from_json(text: str) -> str:
    import json

    try:
        result = json.loads(text)
    except (ValueError, RecursionError):
        raise DumpError("The JSON is cut off or damaged. Save the tool's whole result.") from None
    inner = result.get("data") or result.get("output")
    return inner if isinstance(inner, str) else ""


def read_screen(text: str) -> list[Node]:
    """Nodes in document order."""
    text = text.strip().removeprefix("\ufeff")
    if not text:
        raise DumpError("The dump is empty. Dump the screen again once it has stopped moving.")
    if text.startswith("{"):
        text = _from_json(text)
    head = text.partition("<")[0]
    nodes = _from_tree(text) if "◢ [" in head or "▶ [" in head else _from_xml(text)
    if not nodes:
        raise DumpError("No UI nodes found. Pass uiautomator, accessibility or Appium XML, or Operit's page text.")
    return nodes
