"""Hand each file that was found to its reader, and make one history of the results.

A request that two histories hold counts once, and ids that collide stay apart. A provider's export
beside a history is set aside, since it bills the same requests.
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
from acb.agents.export import EXPORT
from acb.agents.operit import OPERIT
from acb.agents.record import Reader
from acb.agents.share import SHARE_FILE
from acb.readers.finding.survey import Found
from acb.readers.history import OF_CONVERSATIONS, History
from acb.readers.row_types import Request
from acb.text_files import readable
from acb.words import problem

SEVERAL = "several"
Ids = dict[str | None, str | None]  # a conversation's id as it came, and in the whole
Twins = dict[int, Request]  # the requests that the whole already has, by their number as they came


def _identity(request: Request, source: str) -> Hashable:
    """What a request has in common with its copy in another file."""
    if source == "opensquilla" and request.grain == "turn":
        # An export has one sum for a turn, where the database has each of its requests.
        return request.conversation_id, request.turn_id or request.time
    counts = request.prompt_tokens, request.cached_tokens, request.output_tokens
    return request.conversation_id, request.time, request.model, counts


def _bare_identity(request: Request) -> Hashable:
    """What it has in common with its copy in a share file, which has no ids and other names."""
    time = round(request.time, 0) if isinstance(request.time, int | float) else None
    return time, request.prompt_tokens, request.output_tokens


def _name_the_paths(history: History, files: Sequence[Found]) -> None:
    """Note for each request which of the paths that were passed to `load` it came from."""
    names = {given: readable(given) for given in {file.given for file in files}}
    by_log = {file.path: names[file.given] for file in files}
    by_chat: Ids = {
        name: by_log.get(chat.facts.get("log", "")) for name, chat in history.conversations.items()
    }
    first = names[files[0].given]
    for request in history.requests:
        request.history = by_chat.get(request.conversation_id or request.for_conversation) or first


def _name_the_homes(history: History, files: Sequence[Found]) -> None:
    """Give each conversation the agent's home folder, if its log lies where the agent puts logs."""
    layout = agent_of(history.source).home.layout
    if not layout:
        return
    paths = {file.path: Path(os.path.abspath(file.shown)).as_posix() for file in files}
    for chat in history.conversations.values():
        log = paths.get(chat.facts.get("log", ""), "")
        found = re.match(f"(.*)/{layout}", log)
        chat.facts["home"] = readable(found[1]) if found else None


def _run(reader: Reader, files: Sequence[Found], history: History) -> None:
    """Only the readers that are needed are imported."""
    read = resolve_name(f"acb.readers.{reader.function}")
    read([file.path for file in files], history)


def _fullest_first(history: History) -> tuple[str, int, float]:
    """An order in which an earlier copy of a history brings nothing new."""
    return history.source, -len(history.requests), history.requests[0].time


def _last_request(file: Found) -> datetime:
    """A fault is left for the full reading to report."""
    history = History(OPERIT.source, usage_only=True)
    with history.reading(file.path):
        assert file.reader
        _run(file.reader, [file], history)
        return datetime.fromtimestamp(max(request.time for request in history.requests) / 1000)
    return datetime.min


def _best(files: Sequence[Found]) -> Found:
    """The newest backup, else the newest export, which holds less.

    Copying changes a file's time. So a file that is dated neither by its name nor by a zip is as
    new as its last request.
    """
    from acb.skills.operit import STAMP, newest, snapshot_time

    backups = [file for file in files if file.reader is OPERIT]
    choices = {file.path: file for file in backups or files}
    if len(choices) == 1:
        return choices.popitem()[1]
    dated = [path for path in choices if STAMP.search(path.name) or is_zipfile(path)]
    times = {}
    if newest_dated := newest(dated):
        times[newest_dated] = snapshot_time(newest_dated)
    times |= {path: _last_request(file) for path, file in choices.items() if path not in dated}
    return choices[max(times, key=times.__getitem__)]


class Gatherer:
    """Fills `whole`, and marks each file that it does not use with the reason."""

    def __init__(self, whole: History, advance: Callable[[int], None], several_paths: bool) -> None:
        self.whole = whole
        self.advance = advance
        self.several_paths = several_paths
        self.export: History | None = None  # beside the whole, and no part of it
        # The requests so far, by their source and their identity.
        self.known: dict[str, dict[Hashable, Request]] = defaultdict(dict)

    def gather(self, found: Sequence[Found]) -> None:
        from_operit = []
        read_together: dict[Path | str, list[Found]] = defaultdict(list)
        for file in found:
            if not file.reader or file.passed_over:
                continue
            if file.reader.source == OPERIT.source:
                from_operit.append(file)
            else:
                group = file.path if file.reader.one_file else file.reader.function
                read_together[group].append(file)
        self.add_operit(from_operit)

        files_of = {}
        for files in read_together.values():
            if history := self.read(files):
                files_of[history] = files
        exports = [history for history in files_of if history.source == EXPORT.source]
        if self.whole.requests or len(exports) < len(files_of):
            for history in exports:
                self.set_aside(history, files_of.pop(history))
        shares = [history for history, files in files_of.items() if files[0].reader is SHARE_FILE]
        originals = [history for history in files_of if history not in shares]
        sources = Counter(history.source for history in originals)
        for history in sorted(originals, key=_fullest_first):
            twins = self.twins(history) if sources[history.source] > 1 else {}
            if history.source == "operit2":
                twins = self.imported_turns(history)
            self.add(history, files_of[history], twins)
        # They come last, so that one beside its own history adds nothing.
        for history in sorted(shares, key=lambda share: -len(share.requests)):
            self.add(history, files_of[history], self.twins_of_share(history))

    def set_aside(self, export: History, files: Sequence[Found]) -> None:
        if files[0].reader is EXPORT:
            self.export = export
            return
        error = problem(
            "{name} holds the numbers of a provider's export, which are never added to a history. "
            "To compare them, pass the export itself.",
            name=files[0].path.name,
        )
        files[0].fails(error, "no_history")

    def read(self, files: Sequence[Found]) -> History | None:
        """The files have one reader. None if they give no request."""
        reader = files[0].reader
        assert reader
        history = History(reader.source, text=self.whole.text, usage_only=self.whole.usage_only)
        history.advance = self.advance
        trial = history.blank()
        with trial.reading(files[0].path):
            _run(reader, files, history)
        failure = trial.faults.get(files[0].path)  # of the reader as a whole
        used = bool(history.requests) and not failure
        for file in files:
            if error := history.faults.pop(file.path, failure):
                file.fails(error)
            elif file.path in history.superseded:
                file.passed_over = "older"
            elif not used:
                file.passed_over = "no_usage"
        self.whole.faults |= history.faults  # of files that the reader found for itself
        if not used and not failure and reader is not EXPORT:
            self.whole.skipped += history.skipped
        if self.several_paths:
            _name_the_paths(history, files)
        _name_the_homes(history, files)
        return history if used else None

    def add_operit(self, waiting: list[Found]) -> None:
        """Each backup is a full copy, so a folder gives only its newest.

        A second path adds to the first only if it is another phone's.
        """
        seen: set[tuple[str | None, str | None]] = set()
        while waiting:
            file = _best(waiting)
            waiting.remove(file)
            history = self.read([file])
            if not history:
                continue
            older = [other for other in waiting if other.given == file.given]
            waiting = [other for other in waiting if other.given != file.given]
            turns = {(row.conversation_id, row.turn_id) for row in history.requests if row.turn_id}
            if seen.isdisjoint(turns):
                seen |= turns
                self.add(history, [file], twins={})
            else:
                older.append(file)
            for other in older:
                other.passed_over = "older"

    def add_other_rows(self, other: History, shared: Ids, ids: Ids) -> None:
        """All that is no request, except of the conversations that the whole already has."""
        for table in OF_CONVERSATIONS:
            rows = [row for row in getattr(other, table) if row.conversation_id not in shared]
            for row in rows:
                row.conversation_id = ids.get(row.conversation_id, row.conversation_id)
            getattr(self.whole, table).extend(rows)

    def twins(self, other: History) -> Twins:
        """Also notes its requests, for the next history of this source."""
        known = self.known[other.source]
        identities = [_identity(row, other.source) for row in other.requests]
        twins = {
            seq: known[identity] for seq, identity in enumerate(identities) if identity in known
        }
        if len(twins) < len(other.requests):
            for identity, row in zip(identities, other.requests, strict=True):
                known.setdefault(identity, row)
                known[row.conversation_id, row.turn_id] = row
        return twins

    def imported_turns(self, operit2: History) -> Twins:
        """Operit2 can import Operit's chats, of whose turns it keeps only the sums."""
        known = {(row.turn_id, row.model): row for row in self.whole.requests if row.turn_id}
        sums = {
            row.seq: (row.turn_id, row.model) for row in operit2.requests if row.grain == "turn"
        }
        return {seq: known[turn] for seq, turn in sums.items() if turn in known}

    def twins_of_share(self, share: History) -> Twins:
        known = {_bare_identity(row): row for row in self.whole.requests}
        identities = enumerate(map(_bare_identity, share.requests))
        return {seq: known[identity] for seq, identity in identities if identity in known}

    def add(self, other: History, files: Sequence[Found], twins: Twins) -> None:
        whole = self.whole
        if len(twins) == len(other.requests):
            for file in files:
                file.passed_over = "duplicate"
            return
        shared = {
            other.requests[seq].conversation_id: twin.conversation_id for seq, twin in twins.items()
        }
        ids = self.add_conversations(other, shared)
        self.add_requests(other, twins, ids)
        self.add_other_rows(other, shared, ids)
        whole.source = other.source if whole.source in ("", other.source) else SEVERAL
        whole.skipped += other.skipped
        whole.limits += other.limits
        whole.ledger += other.ledger
        whole.app_prices |= other.app_prices
        whole.details = other.details | whole.details
        whole.snapshot = whole.snapshot or other.snapshot
        whole.simulated |= other.simulated

    def add_conversations(self, other: History, shared: Ids) -> Ids:
        """Returns the ids that had to change."""
        chats = self.whole.conversations
        ids = dict(shared)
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

    def add_requests(self, other: History, twins: Twins, ids: Ids) -> None:
        requests = self.whole.requests
        start = requests[-1].seq + 1 if requests else 0
        for row in other.requests:
            if row.seq in twins:
                continue
            row.seq += start
            if row.previous_seq is not None:
                twin = twins.get(row.previous_seq)
                row.previous_seq = twin.seq if twin else row.previous_seq + start
            row.source = row.source or other.source
            row.conversation_id = ids.get(row.conversation_id, row.conversation_id)
            row.for_conversation = ids.get(row.for_conversation, row.for_conversation)
            requests.append(row)
