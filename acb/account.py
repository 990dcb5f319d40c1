"""An account: one history as frames, with the settings that apply to it."""

import warnings
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, cast

import pandas as pd

from acb.agents import agent_name
from acb.period import period, zone
from acb.settings import Price, Settings
from acb.skills import errors_in
from acb.words import phrase, plain, problem, say

LABELS = ("source", "project", "version", "session_id", "model")  # the columns that `where` takes
DATED = ("messages", "token_usage_records", "compactions", "skips")
UNDATED = (
    "conversations",
    "parts",
    "tool_calls",
    "tools_offered",
)  # these go with their conversation
READ_ORDER = (
    "read_order"  # the column that does for the other frames what `seq` does for `requests`
)
EVIDENCE = {"measured": phrase("measured"), "simulated": phrase("simulated")}
OFFERED = 12  # values that an error lists
FILE_COLUMNS = ["path", "source", "passed_over", "problem"]
SKIPS = {"conversation_id": "str", "time": "datetime64[ms, UTC]", "kind": "str", "count": "int64"}
LIMITS = {
    "source": "str",
    "window": "Int64",
    "reached": "datetime64[ms, UTC]",
    "resets": "datetime64[ms, UTC]",
}


@dataclass(frozen=True, repr=False, eq=False)
class Account:
    """One history, or several, as pandas frames. docs/frames.md gives each frame's columns.

    `requests` is the main one: a row for each thing that was paid for, with its counts in tokens
    and its time in UTC.
    """

    source: str
    conversations: pd.DataFrame
    messages: pd.DataFrame
    parts: pd.DataFrame
    requests: pd.DataFrame
    token_usage_records: pd.DataFrame
    tool_calls: pd.DataFrame
    tools_offered: pd.DataFrame
    compactions: pd.DataFrame
    path: Path | None = None
    snapshot: datetime | None = None
    simulated: bool = False
    skipped: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    app_prices: dict[tuple[str, str, str], Price] = field(
        default_factory=dict
    )  # by configuration, provider, model
    settings: Settings = field(default_factory=Settings)
    files: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=FILE_COLUMNS, dtype="str")
    )
    limits: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=list(LIMITS)).astype(LIMITS)
    )
    skips: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=list(SKIPS)).astype(SKIPS)
    )
    _whole: "Account | None" = None  # before dates or `where` narrowed it
    _where: tuple[tuple[str, tuple[Any, ...]], ...] = ()

    def __repr__(self) -> str:
        return plain(description(self))

    @property
    def evidence(self) -> str:
        """The label that each figure from this account carries."""
        return "simulated" if self.simulated else "measured"

    def say(self, english: str, /, **values: Any) -> str:
        return say(
            english,
            self.settings.lang,
            evidence=say(EVIDENCE[self.evidence], self.settings.lang),
            **values,
        )

    def tweak(self, **changes: Any) -> "Account":
        """The same history under other settings. `account.settings.save()` keeps them."""
        with errors_in(self.settings.lang):
            whole = replace(self.whole(), settings=self.settings.tweak(**changes))
        return _narrowed(_in_order(whole), self._where)

    def where(self, **wanted: Any) -> "Account":
        """The same account, narrowed by `source`, `project`, `version`, `session_id`, `model` or
        `conversation`.

        Each takes a value or a list of them. None stands for blank, and a conversation goes by its
        number or id. A request is still compared with the one before it, also when that one is left
        out.
        """
        with errors_in(self.settings.lang):
            if unknown := sorted(wanted.keys() - {*LABELS, "conversation"}):
                raise problem(
                    "where() cannot narrow by {name}. It takes: {names}.",
                    name=unknown[0],
                    names=", ".join([*LABELS, "conversation"]),
                )
        lists = {
            name: tuple(value) if pd.api.types.is_list_like(value) else (value,)
            for name, value in wanted.items()
        }
        if "conversation" in lists:
            lists["conversation"] = tuple(
                conversation_number(self, value) for value in lists["conversation"]
            )
        whole = _in_order(self.whole())
        narrowed = _narrowed(whole, (*self._where, *lists.items()))
        for name, values in lists.items():
            known = _labels(whole, whole.requests, name)
            if unmatched := [
                str(value) for value in values if pd.notna(value) and not known.isin([value]).any()
            ]:
                warnings.warn(
                    self.say(
                        "No request has {name} = {wanted}, so that adds nothing.",
                        name=name,
                        wanted=", ".join(unmatched),
                    ),
                    stacklevel=2,
                )
        return narrowed

    def whole(self) -> "Account":
        """The whole history, whatever `since`, `until` and `where` say."""
        if self._whole is None:
            return self
        # These requests may have been edited in place.
        whole, own = _in_order(self._whole), as_read(self.requests)
        others = whole.requests.drop(own.index, errors="ignore")
        return replace(
            whole, requests=pd.concat([others, own]).sort_index(), settings=self.settings
        )


FRAMES = [column.name for column in fields(Account) if column.type is pd.DataFrame]


def description(account: Account) -> str:
    """The agents, the counts and the dates, in one line."""
    rows, snapshot = as_read(account.requests), account.snapshot
    first, last = local(rows.time.agg(["min", "max"]))
    sources = rows["source"].unique() if account.source == "several" else [account.source]
    named = " + ".join(agent_name(source, account.settings.lang) for source in sorted(sources))
    chats = int(as_read(account.conversations).requests.gt(0).sum())
    counts = {
        "conversations": chats,
        "rows": rows.calls.fillna(1).sum(),
        "exact": rows.calls.notna().all(),
    }
    text = account.say(
        "{source} ({evidence}): {conversations:,} {conversations:conversation/conversations}, "
        "{exact:/at least }{rows:,} {rows:request/requests}, {first:%Y-%m-%d} to {last:%Y-%m-%d}",
        source=named,
        first=first,
        last=last,
        **counts,
    )
    return text + (
        account.say("; snapshot {time}", time=f"{snapshot:%Y-%m-%d %H:%M}".removesuffix(" 00:00"))
        if snapshot
        else ""
    )


def skip_counts(skips: pd.DataFrame) -> dict[str, int]:
    return {str(kind): int(count) for kind, count in skips.groupby("kind")["count"].sum().items()}


def narrowing(account: Account) -> dict[str, tuple[Any, ...]]:
    """What `where` was given."""
    return dict(account._where)


def numbered(account: Account) -> Account:
    """With each row's place written down, so that the user may sort any frame."""
    others: dict[str, Any] = {name: getattr(account, name) for name in FRAMES if name != "requests"}
    others = {
        name: frame.assign(**{READ_ORDER: range(len(frame))}) for name, frame in others.items()
    }
    return replace(account, **others)


def as_read(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows in their first order and under their first index, however they were sorted or
    indexed since."""
    if moved := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(moved)
    key = next((name for name in ("seq", READ_ORDER) if name in frame), None)
    if key is None:
        return frame
    places = pd.Index(frame[key].to_numpy())
    if places.is_monotonic_increasing and places.equals(frame.index) and frame.index.name is None:
        return frame
    return frame.set_axis(places).sort_index()


def _in_order(account: Account) -> Account:
    frames: dict[str, Any] = {name: as_read(getattr(account, name)) for name in FRAMES}
    is_unchanged = all(frame is getattr(account, name) for name, frame in frames.items())
    return account if is_unchanged else replace(account, **frames)


def conversation_numbers(account: Account) -> pd.Series:
    """The number that stands for each conversation id in whatever is shown or shared."""
    return as_read((account._whole or account).conversations).set_index("conversation_id").number


def conversation_number(account: Account, given: Any) -> Any:
    """The number for a conversation's number or short id, as typed. What is neither comes back as
    it is."""
    if not isinstance(given, str):
        return given
    chats, typed = (
        as_read((account._whole or account).conversations),
        given.strip().lower().removeprefix("#"),
    )
    return (
        int(typed)
        if typed.isdecimal()
        else next(iter(chats.number[chats.short_id == typed]), given)
    )


def previous_places(rows: pd.DataFrame) -> Any:
    """The position of the chat request whose prompt each row could have reused, or -1."""
    return pd.Index(rows.seq).get_indexer(
        pd.Index(rows.previous_seq.to_numpy("int64", na_value=-1))
    )


def local(times: pd.Series) -> pd.Series:
    return cast(pd.Series, times.dt.tz_convert(zone()))


def _in_dates(frame: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    if not (settings.since or settings.until):
        return frame
    return frame[frame.time.between(*period(settings), inclusive="left")]


def _labels(whole: Account, rows: pd.DataFrame, name: str) -> pd.Series:
    if name == "conversation":  # with the side calls that serve it
        return (
            rows.conversation_id.fillna(rows.for_conversation)
            .map(conversation_numbers(whole))
            .astype("Int64")
        )
    return rows[name]


def _matching(
    whole: Account, rows: pd.DataFrame, name: str, values: tuple[Any, ...]
) -> pd.DataFrame:
    column = _labels(whole, rows, name)
    kept = rows[column.isin(values) | (column.isna() & any(pd.isna(value) for value in values))]
    if kept.empty:
        offered = ", ".join(map(str, column.value_counts().index[:OFFERED])) or "-"
        raise problem(
            "No request here has {name} = {wanted}. The commonest here: {offered}.",
            name=name,
            wanted=", ".join(map(str, values)),
            offered=offered,
        )
    return kept


def _narrowed(whole: Account, where: tuple[tuple[str, tuple[Any, ...]], ...]) -> Account:
    settings = whole.settings
    if not (where or settings.since or settings.until):
        return whole
    requests = _in_dates(whole.requests, settings)
    with errors_in(settings.lang):
        if requests.empty:
            first, last = local(whole.requests.time).agg(["min", "max"])
            error = problem(
                "No requests in those dates. The history runs from {first:%Y-%m-%d} to "
                "{last:%Y-%m-%d}.",
                first=first,
                last=last,
            )
            raise settings.blaming_the_file(error, "since", "until")
        for name, values in where:
            requests = _matching(whole, requests, name, values)
    frames: dict[str, Any] = {name: _in_dates(getattr(whole, name), settings) for name in DATED}
    for name in (*UNDATED, "messages", "compactions", "skips") if where else UNDATED:
        frame = frames.get(name, getattr(whole, name))
        frames[name] = frame[frame.conversation_id.isin(requests.conversation_id)]
    if where:
        frames["token_usage_records"] = whole.token_usage_records.iloc[
            :0
        ]  # the ledger names no conversation
    undated = {
        kind: count for kind, count in whole.skipped.items() if kind not in set(whole.skips.kind)
    }
    frames["skipped"] = undated | skip_counts(frames["skips"])
    sources = list(requests["source"].unique()) if "source" in requests else []
    # A limit stays if it was in force in the period. It is logged when the request that reached it
    # has ended.
    limits, period_end = whole.limits, requests.time.max() + timedelta(minutes=10)
    in_force = (limits.reached <= period_end) & (
        limits.resets.fillna(limits.reached) >= requests.time.min()
    )
    frames |= {"requests": requests, "limits": limits[in_force & limits["source"].isin(sources)]}
    return replace(
        whole,
        **frames,
        source=sources[0] if len(sources) == 1 else whole.source,
        _whole=whole,
        _where=where,
    )
