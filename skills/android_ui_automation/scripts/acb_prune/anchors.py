"""Keep what a model needs of a screen: each control, and all visible text."""

from acb_prune.screen import Node, read_screen

LONGEST = 200  # characters of one label
LONGEST_BORROWED = 40
PAGE = 10_000  # Operit returns at most 12,000 characters of output
FLAGS = {
    "clickable": "c",
    "long-clickable": "l",
    "scrollable": "s",
    "editable": "e",
    "range": "r",
    "checkable": "k",
    "checked": "x",
    "selected": "t",
    "focused": "f",
    "password": "p",
}
CONTROL = frozenset("clserkp")
Box = tuple[int, int, int, int]


class Anchor:
    def __init__(self, node: dict[str, str], flags: str, texts: list[str]) -> None:
        self.node = node
        self.flags = flags
        self.texts = texts
        # A list does not take its rows' text: each row needs its own place.
        self.takes_text = not texts and "s" not in flags and "p" not in flags
        self.borrowed = ""  # the first text within it, if that has an anchor of its own

    def label(self) -> str:
        name = self.node.get("resource-id", "").rpartition("/")[2]
        last_resort = self.node.get("hint") or (f"#{name}" if name else "")
        return _cut(" ".join(self.texts) or self.borrowed or _plain(last_resort), LONGEST)

    def absorb(self, texts: list[str], flags: str) -> bool:
        """Take in the texts of a node within this control. False if they need their own anchor."""
        new = [text for text in texts if text not in self.texts]
        has_room = len(" ".join(self.texts)) + len(" ".join(new)) < LONGEST
        if "s" in self.flags or (new and not (self.takes_text and has_room)):
            return False
        self.texts += new
        if "t" in flags and "t" not in self.flags:
            self.flags += "t"
        return True


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"


def _plain(text: str) -> str:
    """Screen text can add neither a field nor a line, nor drive the terminal."""
    if not text.isprintable():
        text = "".join(" " if c < " " or "\x7f" <= c <= "\x9f" else c for c in text)
    return " ".join(text.split()).replace("|", "¦")


def box(bounds: str) -> Box:
    """Left, top, right, bottom. Unreadable bounds have no area."""
    try:
        left, top, right, bottom = map(int, bounds[1:-1].replace("][", ",").split(","))
    except ValueError:
        return 0, 0, 0, 0
    return left, top, right, bottom


def _flags(node: dict[str, str]) -> str:
    if node["class"].endswith(("EditText", "AutoCompleteTextView")):
        node["editable"] = "true"
        if "password" not in node:  # this kind of dump does not say, so go by the field's name
            name = (node.get("resource-id", "") + node.get("content-desc", "")).lower()
            node["password"] = str(any(word in name for word in ("passw", "pwd", "密码"))).lower()
    elif node["class"].endswith(("SeekBar", "RatingBar", "Slider")):
        node["range"] = "true"  # it is dragged, so no dump calls it clickable
    flags = "".join([letter for name, letter in FLAGS.items() if node.get(name) == "true"])
    return flags + "d" if node.get("enabled") == "false" else flags


def _visible(node: dict[str, str], window: Box) -> bool:
    left, top, right, bottom = box(node["bounds"])
    if right <= left or bottom <= top:
        return False
    if "false" in (node.get("visible-to-user"), node.get("displayed")):
        return False
    # uiautomator and Appium, whose nodes have `enabled`, leave out what is off screen.
    if "enabled" in node or window[2] <= window[0]:
        return True
    return left < window[2] and top < window[3] and right > window[0] and bottom > window[1]


def _texts(node: dict[str, str]) -> list[str]:
    text = node.get("text", "")
    description = node.get("content-desc", "")
    if not text and not description:
        return []
    text = _plain(text)
    description = _plain(description)
    if text in description or description in text:
        return [max(text, description, key=len)]
    return [text, description]


def find_anchors(nodes: list[Node]) -> list[Anchor]:
    anchors: list[Anchor] = []
    controls: list[tuple[int, Anchor]] = []  # the controls around the current node
    root_depth = password_depth = None
    window: Box = 0, 0, 0, 0
    for depth, node in nodes:
        if root_depth is None or depth <= root_depth:
            root_depth = depth
            window = box(node["bounds"])
        while controls and controls[-1][0] >= depth:
            controls.pop()
        flags = _flags(node)
        if password_depth is None or depth <= password_depth:
            password_depth = depth if "p" in flags else None
        texts = [text for text in _texts(node) if text] if password_depth is None else []
        is_control = not CONTROL.isdisjoint(flags)
        if not (is_control or texts) or not _visible(node, window):
            continue
        is_only_text = not is_control and "x" not in flags
        if is_only_text and controls and controls[-1][1].absorb(texts, flags):
            continue
        anchors.append(Anchor(node, flags, texts))
        for _, outer in reversed(controls) if texts else ():
            if outer.borrowed or not outer.takes_text:
                break
            outer.borrowed = _cut(texts[0], LONGEST_BORROWED)
        if is_control:
            controls.append((depth, anchors[-1]))
    return anchors


def prune(dump: str) -> list[str]:
    """Cut an Android UI dump down to its controls and its visible text.

    Parameters
    ----------
    dump : str
        The text of a dump: uiautomator, accessibility or Appium XML, or Operit's page text.

    Returns
    -------
    list of str
        One line for each anchor: `index|class|label|[left,top][right,bottom]|flags`. The bounds are
        in pixels. The flags are c clickable, l long-clickable, s scrollable, e editable, r slider,
        k checkable, x checked, t selected, f focused, p password and d disabled.

    Examples
    --------
    >>> acb.prune('<node class="Button" text="Pay" clickable="true" bounds="[0,0][200,80]"/>')
    ['0|Button|Pay|[0,0][200,80]|c']
    """
    lines = []
    for index, anchor in enumerate(find_anchors(read_screen(dump))):
        kind = _plain(anchor.node["class"].rpartition(".")[2])[:60]
        bounds = "[{},{}][{},{}]".format(*box(anchor.node["bounds"]))
        lines.append(f"{index}|{kind}|{anchor.label()}|{bounds}|{anchor.flags}")
    return lines


def pages(lines: list[str]) -> list[list[str]]:
    result: list[list[str]] = [[]]
    size = 0
    for line in lines:
        # As Android counts, with a terminal's CR LF.
        length = len(line.encode("utf-16-le", "replace")) // 2 + 2
        if size + length > PAGE:
            result.append([])
            size = 0
        result[-1].append(line)
        size += length
    return result
