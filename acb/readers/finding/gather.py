"""Hand each file that was found to its reader, and make one history of the results.

A request that two histories hold counts once, and ids that collide stay apart.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from pkgutil import resolve_name
from zipfile import is_zipfile

from acb.agents import agent_of
from acb.agents.operit import OPERIT
from acb.agents.record import Reader
from acb.readers.finding.survey import Found
from acb.readers.history import History, Request
from acb.text_files import readable

SEVERAL = "several"
Ids = dict[str | None, str | None]  # a conversation's id as it came, and in the whole


def _identity(request: Request, source: str) -> Hashable:
    if (
        source == "opensquilla" and request.grain == "turn"
    ):  # an export's sum, of requests that the database holds
        return request.conversation_id, request.turn_id or request.time
    counts = request.prompt_tokens, request.cached_tokens, request.output_tokens
    return request.conversation_id, request.time, request.model, counts


def _name_the_paths(history: History, files: Sequence[Found]) -> None:
    """Give each request the path, of those passed to `load`, under which its conversation's log
    lies."""
    names = {given: readable(given) for given in {file.given for file in files}}
    by_log = {file.path: names[file.given] for file in files}
    by_chat: Ids = {
        name: by_log.get(chat.facts.get("log", "")) for name, chat in history.conversations.items()
    }
    first = names[files[0].given]
    for request in history.requests:
        request.history = by_chat.get(request.conversation_id or request.for_conversation) or first


def _name_the_homes(history: History, files: Sequence[Found]) -> None:
    """Give each conversation the agent's home that its log lies in, where it lies as the agent lays
    logs out."""
    if layout := agent_of(history.source).home.layout:
        paths = {file.path: Path(os.path.abspath(file.shown)).as_posix() for file in files}
        for chat in history.conversations.values():
            found = re.match(f"(.*)/{layout}", paths.get(chat.facts.get("log", ""), ""))
            chat.facts["home"] = readable(found[1]) if found else None


def _last_request(file: Found) -> datetime:
    """A fault is left for the full reading to report."""
    history = History(OPERIT.source, usage_only=True)
    with history.reading(file.path):
        assert file.reader
        resolve_name(f"acb.readers.{file.reader.function}")([file.path], history)
        return datetime.fromtimestamp(max(request.time for request in history.requests) / 1000)
    return datetime.min


def _best(files: Sequence[Found]) -> Found:
    """The newest backup, else the newest export, which holds less.

    Copying changes a file's time, so one that neither its name nor a zip dates is as new as its
    last request.
    """
    from acb.skills.operit import STAMP, newest, snapshot_time

    choices = {file.path: file for file in files if file.reader is OPERIT} or {
        file.path: file for file in files
    }
    if len(choices) == 1:
        return choices.popitem()[1]
    dated = [path for path in choices if STAMP.search(path.name) or is_zipfile(path)]
    times = {path: snapshot_time(path)} if (path := newest(dated)) else {}
    times |= {path: _last_request(file) for path, file in choices.items() if path not in dated}
    return choices[max(times, key=times.__getitem__)]


class Gatherer:
    """Fills `whole`, and marks each file that it does not use with the reason."""

    def __init__(self, whole: History, advance: Callable[[int], None], several_paths: bool) -> None:
        self.whole, self.advance, self.several_paths = whole, advance, several_paths
        self.known: dict[str, dict[Hashable, Request]] = defaultdict(
            dict
        )  # by source, under the ids as they came

    def gather(self, found: Sequence[Found]) -> None:
        groups: dict[object, tuple[Reader, list[Found]]] = {}  # the files that are read together
        for file in found:
            if (reader := file.reader) and not file.passed_over and reader.source != OPERIT.source:
                groups.setdefault(file.path if reader.one_file else reader.function, (reader, []))[
                    1
                ].append(file)
        self.add_operit(
            [file for file in found if file.reader and file.reader.source == OPERIT.source]
        )
        read = [
            (history, files)
            for reader, files in groups.values()
            if (history := self.read(reader, files))
        ]
        # The fullest first, so that an earlier copy of it brings nothing.
        read.sort(
            key=lambda pair: (pair[0].source, -len(pair[0].requests), pair[0].requests[0].time)
        )
        sources = Counter(history.source for history, _ in read)
        for history, files in read:
            self.add(history, files, may_overlap=sources[history.source] > 1)

    def read(self, reader: Reader, files: Sequence[Found]) -> History | None:
        """None if the files give no request."""
        history = History(reader.source, text=self.whole.text, usage_only=self.whole.usage_only)
        history.advance, failure = self.advance, History(reader.source)
        with failure.reading(files[0].path):
            resolve_name(f"acb.readers.{reader.function}")([file.path for file in files], history)
        used = bool(history.requests) and not failure.faults
        for file in files:
            if error := history.faults.pop(file.path, None) or failure.faults.get(files[0].path):
                file.fails(error)
            elif file.path in history.superseded:
                file.passed_over = "older"
            elif not used:
                file.passed_over = "no_usage"
        self.whole.faults |= history.faults  # of files that the reader found for itself
        if not used and not failure.faults:
            self.whole.skipped += history.skipped
        if self.several_paths:
            _name_the_paths(history, files)
        _name_the_homes(history, files)
        return history if used else None

    def add_operit(self, files: list[Found]) -> None:
        """Each backup is a full copy. So a folder gives its newest, and a second path only another
        phone's."""
        waiting = [file for file in files if not file.passed_over]
        seen: set[tuple[str | None, str | None]] = set()
        while waiting:
            waiting.remove(file := _best(waiting))
            if file.reader and (history := self.read(file.reader, [file])):
                turns = {
                    (row.conversation_id, row.turn_id) for row in history.requests if row.turn_id
                }
                older = [other for other in waiting if other.given == file.given]
                waiting = [other for other in waiting if other.given != file.given]
                if seen.isdisjoint(turns):
                    seen |= turns
                    self.add(history, [file], may_overlap=False)
                else:
                    older.append(file)
                for other in older:
                    other.passed_over = "older"

    def add(self, other: History, files: Sequence[Found], may_overlap: bool) -> None:
        whole, known = self.whole, self.known[other.source]
        identities = [_identity(row, other.source) for row in other.requests] if may_overlap else []
        twins = {
            seq: known[identity] for seq, identity in enumerate(identities) if identity in known
        }
        if len(twins) == len(other.requests):
            for file in files:
                file.passed_over = "duplicate"
            return
        for identity, row in zip(identities, other.requests, strict=False):
            known.setdefault(identity, row)
            known[row.conversation_id, row.turn_id] = row
        shared = {
            other.requests[seq].conversation_id: twin.conversation_id for seq, twin in twins.items()
        }
        ids = self.add_conversations(other, shared)
        self.add_requests(other, twins, ids)
        for name in "messages", "parts", "tool_calls", "tools_offered", "compactions", "skips":
            rows = getattr(other, name)
            rows = [row for row in rows if row.conversation_id not in shared] if shared else rows
            for row in rows if ids else ():
                row.conversation_id = ids.get(row.conversation_id, row.conversation_id)
            getattr(whole, name).extend(rows)
        whole.source = other.source if whole.source in ("", other.source) else SEVERAL
        whole.skipped += other.skipped
        whole.ledger += other.ledger
        whole.app_prices |= other.app_prices
        whole.details = other.details | whole.details
        whole.snapshot = whole.snapshot or other.snapshot
        whole.simulated |= other.simulated

    def add_conversations(self, other: History, shared: Ids) -> Ids:
        """Returns the ids that had to change."""
        chats, ids = self.whole.conversations, dict(shared)
        for name in other.conversations.keys() & chats.keys() - shared.keys():
            choices = (
                f"{other.source}{number if number > 1 else ''}:{name}" for number in count(1)
            )
            ids[name] = next(
                new for new in choices if new not in chats and new not in other.conversations
            )
        for name, chat in other.conversations.items():
            for fact in {"parent_id", "session_id"} & chat.facts.keys():
                chat.facts[fact] = ids.get(chat.facts[fact], chat.facts[fact])
            chats.setdefault(ids.get(name) or name, chat)
        return ids

    def add_requests(self, other: History, twins: dict[int, Request], ids: Ids) -> None:
        requests = self.whole.requests
        start = requests[-1].seq + 1 if requests else 0
        for row in [row for row in other.requests if row.seq not in twins]:
            row.seq, row.source = row.seq + start, row.source or other.source
            if (before := row.previous_seq) is not None:
                row.previous_seq = twins[before].seq if before in twins else before + start
            if ids:
                row.conversation_id = ids.get(row.conversation_id, row.conversation_id)
                row.for_conversation = ids.get(row.for_conversation, row.for_conversation)
            requests.append(row)
