"""An account: one history as frames, with the settings that apply to it."""

import warnings
from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from html import escape
from pathlib import Path
from typing import Any, cast

import pandas as pd

from acb.agents import agent_name
from acb.period import period, zone
from acb.settings import Price, Settings
from acb.skills import errors_in
from acb.words import phrase, plain, problem, say

Where = tuple[tuple[str, tuple[Any, ...]], ...]  # each column, with the values that are wanted
# What is shared may say that these narrowed it. Any other column, or its name, may be private.
NAMEABLE = (
    *("source", "project", "version", "session_id", "model", "conversation", "provider"),
    *("effort", "speed", "service_tier", "region", "subagent_type", "purpose", "grain"),
    *("subagent", "first", "after_summary", "polling", "gateway", "estimated"),
)
EVIDENCE = {"measured": phrase("measured"), "simulated": phrase("simulated")}
# This column does for the other frames what `seq` does for `requests`.
READ_ORDER = "read_order"
OFFERED = 12  # values that an error lists
# A limit is logged when the request that reached it has ended.
LONGEST_REQUEST = timedelta(minutes=10)
TIME = "datetime64[ms, UTC]"
FILE_COLUMNS = ["path", "source", "passed_over", "problem"]
SKIPS = {"conversation_id": "str", "time": TIME, "kind": "str", "count": "int64"}
LIMITS = {"source": "str", "window": "Int64", "reached": TIME, "resets": TIME}


def _empty(types: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame(columns=list(types)).astype(types)


@dataclass(frozen=True, repr=False, eq=False)
class Account:
    """One history, or several, as pandas frames. `acb.load` and `acb.from_frame` make one.

    docs/frames.md gives each frame's columns. You may sort or edit the frames in place.

    Attributes
    ----------
    requests : DataFrame
        The main frame: a row for each thing that was paid for, with its counts in tokens and its
        time in UTC.
    conversations, messages, parts, tool_calls, offered, uses, compactions : DataFrame
        What the log holds of each. A frame that a source cannot fill is empty.
    export : Account or None
        A provider's export that was loaded beside the history. Only `acb.against_bill` counts it.
    settings : Settings
        Those of acb.toml, and whatever `tweak` changed.

    Examples
    --------
    >>> account
    Operit (simulated): 15 conversations, 817 requests, 2026-11-02 to 2026-11-20; ...
    >>> len(account.requests)
    817
    """

    source: str
    conversations: pd.DataFrame
    messages: pd.DataFrame
    parts: pd.DataFrame
    requests: pd.DataFrame
    token_usage_records: pd.DataFrame
    tool_calls: pd.DataFrame
    offered: pd.DataFrame
    uses: pd.DataFrame
    compactions: pd.DataFrame
    files: pd.DataFrame = field(default_factory=lambda: _empty(dict.fromkeys(FILE_COLUMNS, "str")))
    limits: pd.DataFrame = field(default_factory=lambda: _empty(LIMITS))
    skips: pd.DataFrame = field(default_factory=lambda: _empty(SKIPS))
    path: Path | None = None
    snapshot: datetime | None = None
    simulated: bool = False
    skipped: dict[str, int] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    # By configuration, provider and model
    app_prices: dict[tuple[str, str, str], Price] = field(default_factory=dict)
    settings: Settings = field(default_factory=Settings)
    export: "Account | None" = None
    _whole: "Account | None" = None  # before dates or `where` narrowed it
    _where: Where = ()

    def __repr__(self) -> str:
        return plain(description(self))

    def _repr_html_(self) -> str:
        sizes = pd.Series({name: len(getattr(self, name)) for name in FRAMES})
        table = sizes[sizes > 0].to_frame(self.say("rows")).to_html()
        return f"<p>{escape(repr(self))}</p>{table}"

    @property
    def tools_offered(self) -> pd.DataFrame:
        """The tools' definitions among `offered`. It is a copy: to change it, edit `offered`."""
        rows = self.offered[self.offered.definition]
        return rows.filter(["conversation_id", "step", "tool", "tokens", READ_ORDER])

    @property
    def evidence(self) -> str:
        """The label that each figure from this account carries: measured or simulated."""
        return "simulated" if self.simulated else "measured"

    def say(self, english: str, /, **values: Any) -> str:
        """The sentence in this account's language. It may use `{evidence}`."""
        lang = self.settings.lang
        return say(english, lang, evidence=say(EVIDENCE[self.evidence], lang), **values)

    def tweak(self, **changes: Any) -> "Account":
        """The same history under other settings. `account.settings.save()` keeps them.

        Parameters
        ----------
        **changes
            Any of the settings in docs/settings.md.

        Examples
        --------
        >>> later = account.tweak(since="2026-11-15", currency="CNY")
        >>> str(later.requests.time.min().date()) >= "2026-11-15"
        True
        """
        with errors_in(self.settings.lang):
            whole = replace(self.whole(), settings=self.settings.tweak(**changes))
        return _narrowed(_in_order(whole), self._where)

    def where(self, **wanted: Any) -> "Account":
        """The same account, narrowed to some of its requests.

        A request is still compared with the one before it, also when that one is left out.

        Parameters
        ----------
        **wanted
            Any column of `requests`, your own included, or `conversation`. Each takes a value or a
            list of them. None stands for blank, and a conversation goes by its number or short id.

        Examples
        --------
        >>> account.where(conversation=[1, 2]).conversations.number.tolist()
        [1, 2]
        >>> len(account.where(first=True).requests)
        15
        """
        whole = _in_order(self.whole())
        with errors_in(self.settings.lang):
            where = tuple((name, _wanted(whole, name, given)) for name, given in wanted.items())
        narrowed = _narrowed(whole, self._where + where)
        for name, values in where:
            known = set(_labels(whole, whole.requests, name).dropna())
            if unmatched := [value for value in values if pd.notna(value) and value not in known]:
                said = self.say(
                    "No request has {name} = {wanted}, so that adds nothing.",
                    name=name,
                    wanted=", ".join(map(str, unmatched)),
                )
                warnings.warn(said, stacklevel=2)
        return narrowed

    def whole(self) -> "Account":
        """The whole history, whatever `since`, `until` and `where` say."""
        if self._whole is None:
            return self
        whole = _in_order(self._whole)
        own = as_read(self.requests)  # these may have been edited in place
        others = whole.requests.drop(own.index, errors="ignore")
        requests = pd.concat([others, own]).sort_index()
        return replace(whole, requests=requests, settings=self.settings)


FRAMES = [column.name for column in fields(Account) if column.type is pd.DataFrame]


def description(account: Account) -> str:
    """The agents, the counts and the dates, in one line."""
    rows = as_read(account.requests)
    times = local(rows.time)
    sources = rows["source"].unique() if account.source == "several" else [account.source]
    text = account.say(
        "{source} ({evidence}): {conversations:,} {conversations:conversation/conversations}, "
        "{exact:/at least }{rows:,} {rows:request/requests}, {first:%Y-%m-%d} to {last:%Y-%m-%d}",
        source=" + ".join(agent_name(name, account.settings.lang) for name in sorted(sources)),
        conversations=int(as_read(account.conversations).requests.gt(0).sum()),
        exact=rows.calls.notna().all(),
        rows=rows.calls.fillna(1).sum(),
        first=times.min(),
        last=times.max(),
    )
    return text + snapshot_clause(account)


def snapshot_clause(account: Account) -> str:
    if not account.snapshot:
        return ""
    taken = f"{account.snapshot:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return account.say("; snapshot {time}", time=taken)


def skip_counts(skips: pd.DataFrame) -> dict[str, int]:
    return {str(kind): int(count) for kind, count in skips.groupby("kind")["count"].sum().items()}


def local(times: pd.Series) -> pd.Series:
    return cast(pd.Series, times.dt.tz_convert(zone()))


def previous_places(rows: pd.DataFrame) -> Any:
    """The position of the chat request whose prompt each row could have reused, or -1."""
    previous = rows.previous_seq.fillna(-1).astype("int64")
    return pd.Index(rows.seq).get_indexer(pd.Index(previous))


def conversation_numbers(account: Account) -> pd.Series:
    """The number that stands for each conversation id in whatever is shown or shared."""
    return _all_conversations(account).set_index("conversation_id").number


def conversation_number(account: Account, given: Any) -> Any:
    """The number for a conversation's number or short id, as typed. Anything else is returned."""
    if not isinstance(given, str):
        return given
    typed = given.strip().lower().removeprefix("#")
    if typed.isdecimal():
        return int(typed)
    chats = _all_conversations(account)
    return next(iter(chats.number[chats.short_id == typed]), given)


def _all_conversations(account: Account) -> pd.DataFrame:
    return as_read((account._whole or account).conversations)


# The order of rows. The user may sort any frame, so each row has its place written down.


def numbered(account: Account) -> Account:
    others: dict[str, Any] = {name: getattr(account, name) for name in FRAMES if name != "requests"}
    for name, frame in others.items():
        others[name] = frame.assign(**{READ_ORDER: range(len(frame))})
    return replace(account, **others)


def as_read(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows in their first order and under their first index, however they were sorted since."""
    if moved := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(moved)
    key = "seq" if "seq" in frame else READ_ORDER
    if key not in frame:
        return frame
    places = pd.Index(frame[key].to_numpy())
    if places.is_monotonic_increasing and places.equals(frame.index) and frame.index.name is None:
        return frame
    return frame.set_axis(places).sort_index()


def _in_order(account: Account) -> Account:
    frames: dict[str, Any] = {name: as_read(getattr(account, name)) for name in FRAMES}
    is_unchanged = all(frame is getattr(account, name) for name, frame in frames.items())
    return account if is_unchanged else replace(account, **frames)


# Narrowing, by the settings' dates and by `where`


def narrowing(account: Account) -> dict[str, tuple[Any, ...]]:
    """What `where` was given. Of a column that was given twice, the values that both allow."""
    allowed: dict[str, tuple[Any, ...]] = {}
    for name, values in account._where:
        earlier = set(allowed.get(name, values))
        allowed[name] = tuple(value for value in values if value in earlier)
    return allowed


def _wanted(whole: Account, name: str, given: Any) -> tuple[Any, ...]:
    names = ["conversation", *map(str, whole.requests.columns)]
    if name not in names:
        raise problem(
            "where() cannot narrow by {name}. It takes: {names}.",
            name=name,
            names=", ".join(names),
        )
    values = tuple(given) if pd.api.types.is_list_like(given) else (given,)
    if name == "conversation":
        return tuple(conversation_number(whole, value) for value in values)
    return tuple(None if pd.isna(value) else value for value in values)


def _labels(whole: Account, rows: pd.DataFrame, name: str) -> pd.Series:
    if name != "conversation":
        return rows[name]
    served = rows.conversation_id.fillna(rows.for_conversation)  # a side call goes with its chat
    return served.map(conversation_numbers(whole)).astype("Int64")


def _in_dates(frame: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    if not (settings.since or settings.until):
        return frame
    start, end = period(settings.since, settings.until)
    return frame[frame.time.between(start, end, inclusive="left")]


def _chosen_requests(whole: Account, where: Where) -> pd.DataFrame:
    rows = _in_dates(whole.requests, whole.settings)
    if rows.empty:
        times = local(whole.requests.time)
        error = problem(
            "No requests in those dates. The history runs from {first:%Y-%m-%d} to "
            "{last:%Y-%m-%d}.",
            first=times.min(),
            last=times.max(),
        )
        raise whole.settings.blaming_the_file(error, "since", "until")
    for name, values in where:
        labels = _labels(whole, rows, name)
        wants_blanks = any(pd.isna(value) for value in values)
        rows = rows[labels.isin(values) | (labels.isna() & wants_blanks)]
        if rows.empty:
            raise problem(
                "No request here has {name} = {wanted}. The commonest here: {offered}.",
                name=name,
                wanted=", ".join(map(str, values)),
                offered=", ".join(map(str, labels.value_counts().index[:OFFERED])) or "-",
            )
    return rows


def _limits_in_force(limits: pd.DataFrame, requests: pd.DataFrame) -> pd.DataFrame:
    was_reached = limits.reached <= requests.time.max() + LONGEST_REQUEST
    still_held = limits.resets.fillna(limits.reached) >= requests.time.min()
    in_force: pd.Series = was_reached & still_held & limits["source"].isin(requests["source"])
    return limits[in_force]


def _narrowed(whole: Account, where: Where) -> Account:
    settings = whole.settings
    if not (where or settings.since or settings.until):
        return whole
    with errors_in(settings.lang):
        requests = _chosen_requests(whole, where)

    def of_its_chats(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame.conversation_id.isin(requests.conversation_id)]

    def of_its_time(frame: pd.DataFrame) -> pd.DataFrame:
        frame = _in_dates(frame, settings)
        return of_its_chats(frame) if where else frame

    ledger = _in_dates(whole.token_usage_records, settings)
    skips = of_its_time(whole.skips)
    dated_kinds = set(whole.skips.kind)
    undated = {kind: count for kind, count in whole.skipped.items() if kind not in dated_kinds}
    sources = requests["source"].unique()
    return replace(
        whole,
        source=sources[0] if len(sources) == 1 else whole.source,
        requests=requests,
        conversations=of_its_chats(whole.conversations),
        parts=of_its_chats(whole.parts),
        tool_calls=of_its_chats(whole.tool_calls),
        offered=of_its_chats(whole.offered),
        uses=of_its_chats(whole.uses),
        messages=of_its_time(whole.messages),
        compactions=of_its_time(whole.compactions),
        token_usage_records=ledger.iloc[:0] if where else ledger,  # it names no conversation
        limits=_limits_in_force(whole.limits, requests),
        skips=skips,
        skipped=undated | skip_counts(skips),
        _whole=whole,
        _where=where,
    )
