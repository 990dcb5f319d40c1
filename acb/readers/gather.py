"""Hand each file that was found to its reader, and make one history of the results."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pkgutil import resolve_name

from acb.agents import OPERIT, Reader
from acb.readers.history import History
from acb.readers.merge import Merged
from acb.readers.survey import Found


class Gatherer:
    """Marks each file that it does not use with the reason."""

    def __init__(self, text: bool, usage_only: bool, advance: Callable[[int], None]) -> None:
        self.merged, self.advance = Merged(text, usage_only), advance

    def read(self, reader: Reader, files: Sequence[Found]) -> History | None:
        """None if the files give no request."""
        whole = self.merged.history
        history = History(reader.source, text=whole.text, usage_only=whole.usage_only)
        history.advance = self.advance
        failure = History(reader.source)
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
        whole.faults |= history.faults  # of files that the reader found for itself
        if not used and not failure.faults:
            whole.skipped += history.skipped
        return history if used else None

    def add(self, history: History, files: Sequence[Found], may_overlap: bool) -> None:
        if self.merged.add(history, may_overlap):
            self.merged.history.skipped += history.skipped
        else:
            for file in files:
                file.passed_over = "duplicate"

    def add_operit(self, files: list[Found]) -> None:
        """Each backup is a full copy. So a folder gives its newest, and a second path only another phone's."""
        waiting = list(files)
        while waiting:
            file = _best(waiting)
            waiting.remove(file)
            if file.reader and (history := self.read(file.reader, [file])):
                older = [other for other in waiting if other.given == file.given]
                waiting = [other for other in waiting if other.given != file.given]
                if len(files) > 1 and self.merged.is_older_backup(history):
                    older.append(file)
                else:
                    self.add(history, [file], may_overlap=False)
                for other in older:
                    other.passed_over = "older"

    def gather(self, found: Sequence[Found]) -> History:
        by_reader: dict[Reader, list[Found]] = defaultdict(list)
        operit: list[Found] = []
        for file in found:
            if file.reader and not file.passed_over:
                (operit if file.reader.source == OPERIT.source else by_reader[file.reader]).append(file)
        self.add_operit(operit)
        read = []
        for reader, files in by_reader.items():
            for group in [[file] for file in files] if reader.one_file else [files]:
                if history := self.read(reader, group):
                    read.append((history, group))
        # The fullest first, so that an earlier copy of it brings nothing.
        read.sort(key=lambda pair: (pair[0].source, -len(pair[0].requests), pair[0].requests[0].time))
        sources = Counter(history.source for history, _ in read)
        for history, group in read:
            self.add(history, group, may_overlap=sources[history.source] > 1)
        return self.merged.history


def _best(files: Sequence[Found]) -> Found:
    """The newest backup, else the newest export, which holds less."""
    from acb_gauge.backup import newest

    choices = [file for file in files if file.reader is OPERIT] or files
    path = newest(file.path for file in choices)
    return next(file for file in choices if file.path == path)
