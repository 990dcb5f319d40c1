"""The request bodies in Operit's own log, put together from their pieces."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from acb.prefix.bodies import Request, as_request
from acb.skills.operit import DOWNLOADS, app_file
from acb.text_files import read_end

SAVED = "operit_log_*.txt"  # by the Log Viewer
LIMIT_MB = 48  # a long chat logs megabytes in each turn, so only the log's end is read
ENTRY = re.compile(r"^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}) [VDIWEA]/([^:\n]*): ", re.M)
SENDER = re.compile(r"AIService|\w+Provider")
# Gemini's label is in the app's language, and has "JSON" in each.
BODY = re.compile(
    r"(?P<label>[^:\n]{0,60}?(?:[Rr]equest body|请求体|JSON(?! pars))[^:\n]{0,40}): "
    r"(?: ?Part (?P<part>\d{1,6})/(?P<parts>\d{1,6}): ?|(?=\{))"
)
TURN = re.compile(r"delegate\.loadRoleInfo .*chatId=([^,]+), roleCardId=[^,]*, roleName=(.*)")
CUT = "\n... [truncated]"
BETWEEN_PIECES = timedelta(seconds=10)
TURN_TO_BODY = timedelta(seconds=30)


class Turn(NamedTuple):
    """What the app logs as the user sends a message."""

    time: datetime
    chat_id: str
    card: str


class Logged(NamedTuple):
    time: datetime  # by the phone's clock
    request: Request
    turn: Turn | None  # one that began just before
    is_cut: bool  # within its system prompt


class Log(NamedTuple):
    bodies: list[Logged]
    left_out: Counter[str]  # the bodies that are `cut` or `broken`, and the `older` megabytes


@dataclass
class _Text:
    """A body while its pieces come in."""

    time: datetime
    label: str
    turn: Turn | None
    parts: int
    pieces: list[str]
    is_unsound: bool  # it lacks its start, or its pieces may be another's


def _newest(logs: Iterable[Path | None]) -> Path | None:
    return max(filter(None, logs), key=lambda log: log.stat().st_mtime, default=None)


def find_log() -> Path | None:
    """On a phone: the app's own file or a copy that its Log Viewer saved, whichever is newer."""
    return _newest([app_file("files/logs/operit.log"), *DOWNLOADS.glob(f"[Oo]perit/{SAVED}")])


def log_at(place: Path) -> Path | None:
    """The file if it is a log, or the newest log in a folder that holds no saved bodies."""
    if not place.is_dir():
        return place if is_log(place) else None
    if len(list(place.glob("*.json"))) > 1:
        return None
    return _newest([*place.glob("operit.log"), *place.glob(SAVED)])


def is_log(path: Path) -> bool:
    """By its first entries, which in an exported log follow a few lines of heading."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        start = file.read(1 << 16).replace(b"\0", b"").decode("ascii", "ignore")
        return bool(ENTRY.search(start)) or path.name == "operit.log"
    return False


def _entries(text: str) -> Iterator[tuple[datetime, str, str]]:
    """Each one's time, tag and message."""
    for head, following in pairwise(chain(ENTRY.finditer(text), [None])):
        if head:
            message = text[head.end() : following.start() if following else None]
            with suppress(ValueError):
                yield datetime.fromisoformat(head[1]), head[2], message.removesuffix("\n")


def _texts(log: str) -> list[_Text]:
    texts: list[_Text] = []
    waiting: list[_Text] = []
    turn = None
    for time, tag, message in _entries(log):
        if began := TURN.match(message):
            turn = Turn(time, began[1], began[2].strip())
        if not (SENDER.fullmatch(tag) and (head := BODY.match(message))):
            continue
        part, parts = int(head["part"] or 1), int(head["parts"] or 1)
        piece = message[head.end() :]
        waiting = [
            text
            for text in waiting
            if len(text.pieces) < text.parts and time - text.time < BETWEEN_PIECES
        ]
        alike = [text for text in waiting if (text.label, text.parts) == (head["label"], parts)]
        if part == 1 or not alike:
            recent = turn if turn and time - turn.time < TURN_TO_BODY else None
            texts.append(_Text(time, head["label"], recent, parts, [piece], is_unsound=part > 1))
            waiting.append(texts[-1])
            continue
        owners = [text for text in alike if len(text.pieces) == part - 1]
        for text in owners:  # a wrong guess between two would make up a difference
            text.is_unsound |= len(owners) > 1
        if owners:
            owners[0].pieces.append(piece)
            owners[0].time = time
    return texts


def _request(text: str) -> Request | None:
    with suppress(ValueError, RecursionError):
        body = json.loads(text)
        if isinstance(body, dict) and isinstance(body.get("tools"), str):
            body["tools"] = [{"tools": re.sub(r"\D", "", body["tools"])}]  # only their number
        return as_request(body)
    return None


def _start_of(cut: str) -> Request | None:
    """Claude's system prompt follows its messages, so a short chat keeps the top of it."""
    request = _request(re.sub(r"\\+(u\w{0,3})?$", "", cut) + '"}]}')
    return request if request and request.system else None


def _is_logged_again(text: _Text, request: Request, earlier: tuple[_Text, Logged]) -> bool:
    """Qwen, OpenRouter and Responses log a body, add their own fields, and log it again."""
    draft, logged = earlier
    return (
        draft.label == "Request body"
        and text.label.startswith("Final")
        and text.time - draft.time < BETWEEN_PIECES
        and request.messages == logged.request.messages
    )


def read_log(path: Path) -> Log:
    log, older_mb = read_end(path, LIMIT_MB)
    texts = _texts(log)
    del log  # a phone has little memory
    left_out = Counter(older=older_mb)
    read: list[tuple[_Text, Logged]] = []
    for text in texts:
        joined = "".join(text.pieces)
        is_cut = joined.endswith(CUT)
        if text.is_unsound or len(text.pieces) < text.parts:
            request = None
        else:
            request = _start_of(joined.removesuffix(CUT)) if is_cut else _request(joined)
        if request is None:
            left_out["cut" if is_cut else "broken"] += 1
            continue
        read[-3:] = [last for last in read[-3:] if not _is_logged_again(text, request, last)]
        read.append((text, Logged(text.time, request, text.turn, is_cut)))
    return Log([logged for _, logged in read], left_out)
