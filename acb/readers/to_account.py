"""Turn a reader's rows into the frames that every source shares."""

import re
from base64 import b32encode
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, get_args, get_type_hints

import numpy as np
import pandas as pd
from msgspec import Struct
from msgspec.structs import astuple

from acb.account import FILE_COLUMNS, Account, previous_places, skip_counts
from acb.agents import agent_of
from acb.privacy import printable, public_name
from acb.providers import maker
from acb.readers.finding.survey import Found
from acb.readers.history import (
    LEDGER,
    Compaction,
    History,
    Limit,
    Message,
    Part,
    Request,
    Skip,
    ToolCall,
    ToolOffered,
)
from acb.skills import InputError
from acb.skills.operit import ALWAYS_REPORT
from acb.text_files import readable
from acb.words import problem

MAX_TOKENS = 10**12
LAST_TIME = 7_258_118_400_000  # the year 2200
TIMES = ("time", "weekly_limit_resets", "reached", "resets")
AS_STORED = (
    "conversation_id",
    "for_conversation",
    "turn_id",
    "tool_sizes",
    "text",
)  # all other text is made printable
COUNTS = [
    "prompt_tokens",
    "cached_tokens",
    "cache_write_tokens",
    "cache_write_1h_tokens",
    "output_tokens",
]
LEADING = [
    "conversation_id",
    "time",
    "seq",
    "turn_id",
    "model",
    "provider",
    "purpose",
    "grain",
    *COUNTS,
]
ORIGIN = ["source", "project", "session_id", "subagent_type"]
STATED_TOTALS = ["turns", "hit_rate", "window_tokens"]
STATED_FACTS = [
    "title",
    "parent_id",
    "subagent",
    "resends_thinking",
    "folder",
    "home",
    *ORIGIN,
    *STATED_TOTALS,
]
UNIQUE_ID_LENGTH = 16  # a shorter id, such as a table's "1", can be in two histories
SAME_RESET = pd.Timedelta(minutes=10)  # the logged time of one reset wanders
SAME_SPELL = pd.Timedelta(hours=5)  # where no reset is logged
LONG_READ = 50_000  # tokens. No new chat of the public accounts reads as many at its first request
SAME_START = 0.05  # first prompts this close in size may share one system prompt
# Where agents and their wrappers put a worktree, and which part of that names the project
WORKTREES = (
    r".*/\.codex/worktrees/[^/]+(/[^/]+)",
    r".*/(?:\.cursor/worktrees|\.claude-worktrees|conductor/workspaces)(/[^/]+)",
    r"(.+?)(?:/\.[\w-]+/|/\.?|[.-])worktrees/",
)
HOME = re.compile(r"(?:/mnt/\w|\w:)?/(?:root|(?:home|Users)/[^/]+)", re.I)
# A session that starts in one of these does not make one project of all that lies below.
SHELVES = re.compile(
    "codes?|desktop|dev|developer|development|documents|downloads|git|github|projects?|repos|source|src|tmp|work"
    "|workspaces?|桌面|文档|项目"
)


def _numbers(values: Any) -> Any:
    """What is no number becomes -1, so that its row is rejected and the others are kept."""
    try:
        return np.fromiter(values, float, len(values))
    except (TypeError, ValueError, OverflowError):
        return (
            np.concatenate([_numbers([value]) for value in values])
            if len(values) > 1
            else np.array([-1.0])
        )


def utc_times(milliseconds: Any) -> pd.Series:
    """Missing where a time is absent or impossible."""
    values = _numbers(milliseconds)
    possible = np.where((values >= 0) & (values <= LAST_TIME), values.round(), np.nan)
    return pd.Series(pd.DatetimeIndex(possible.astype("datetime64[ms]"), tz="UTC"))


def _whole_numbers(values: Sequence[Any], optional: bool) -> Any:
    """A count that is out of range, or absent where it is required, becomes one that `frames`
    rejects."""
    numbers = _numbers(values).clip(-1, MAX_TOKENS + 1).round()
    missing = np.isnan(numbers)
    whole = np.where(missing, -1, numbers).astype("int64")
    return pd.arrays.IntegerArray(whole, missing) if optional else whole


def _texts(values: Sequence[Any]) -> Any:
    return pd.array(np.fromiter(values, object, len(values)), dtype="str", copy=False)


def _names(values: Sequence[Any]) -> Any:
    try:
        distinct = set(values)
    except TypeError:  # an odd record has a list or an object for a name
        return _names([None if isinstance(name, list | dict) else name for name in values])
    mended = {
        name: printable(name)
        for name in distinct
        if isinstance(name, str) and not name.isprintable()
    }
    return _texts([mended.get(name, name) for name in values] if mended else values)


def _converted(name: str, annotation: Any, values: Sequence[Any]) -> Any:
    optional = bool(get_args(annotation))
    kind = get_args(annotation)[0] if optional else annotation
    if name in TIMES:
        return utc_times(values).array
    if kind is int:
        return _whole_numbers(values, optional)
    if kind is bool:
        return pd.array(values, dtype="boolean") if optional else np.array(values, bool)
    if kind is str and name not in AS_STORED:
        return _names(values)
    return _numbers(values) if kind is float else _texts(values)


def _column(name: str, annotation: Any, values: Sequence[Any]) -> Any:
    """Most columns of a large log hold one value throughout, and repeating it is far faster than
    converting each."""
    if values and values[0] == values[-1] and values.count(values[0]) == len(values):
        return _converted(name, annotation, values[:1]).repeat(len(values))
    return _converted(name, annotation, values)


def to_frame(rows: Sequence[Struct], row_type: type[Struct]) -> pd.DataFrame:
    annotations = get_type_hints(row_type)
    cells, width = list(chain.from_iterable(map(astuple, rows))), len(annotations)
    columns = {
        name: _column(name, annotations[name], cells[at::width])
        for at, name in enumerate(annotations)
    }
    return pd.DataFrame(columns, copy=False)


def _checkout(folder: str) -> PurePosixPath:
    folder = folder.replace("\\", "/")
    main = next((found[1] for pattern in WORKTREES if (found := re.match(pattern, folder))), folder)
    return PurePosixPath(main)


def _is_shelf(folder: PurePosixPath) -> bool:
    is_root = folder.parent == folder or folder.name.endswith(":")
    return is_root or bool(HOME.fullmatch(str(folder)) or SHELVES.fullmatch(folder.name.lower()))


def project_names(folders: Iterable[str]) -> dict[str, str]:
    """A folder belongs to the outermost one above it in which a session also started. No disk is
    looked at."""
    checkouts = {folder: _checkout(folder) for folder in set(folders)}
    projects = {checkout for checkout in checkouts.values() if not _is_shelf(checkout)}
    names = {}
    for folder, checkout in checkouts.items():
        top = next((above for above in reversed(checkout.parents) if above in projects), checkout)
        names[folder] = "~" if HOME.fullmatch(str(top)) else top.name or "/"
    return names


def _possible(rows: pd.DataFrame, history: History) -> pd.DataFrame:
    """Without the rows that hold no tokens, or that cannot be true. The latter are counted."""
    prompt, cached, written, _, output = counts = rows[COUNTS].to_numpy("int64", na_value=0).T
    out_of_range = ((counts < 0) | (counts > MAX_TOKENS)).any(axis=0)
    impossible = out_of_range | (cached + written > prompt) | rows.time.isna().to_numpy()
    history.skipped["impossible_rows"] += int(impossible.sum())
    return rows.iloc[np.flatnonzero(~impossible & (prompt + output > 0))]


def _with_names(rows: pd.DataFrame) -> pd.DataFrame:
    """Each row's model, and its provider, which the model implies where the log names none."""
    logged = rows.model.fillna("")
    models = {name: public_name(name) or "unknown" for name in logged.unique()}
    makers = {name: maker(name) for name in models}
    provider = rows.provider.mask(rows.provider == "").fillna(logged.map(makers))
    changes = rows.stated_change.dropna().map(public_name)
    return rows.assign(
        model=logged.map(models),
        provider=provider.astype("str"),
        stated_change=changes.astype("str"),
    )


def _stated_facts(history: History) -> pd.DataFrame:
    """What the reader said of each conversation, by id."""
    ids = pd.Index(list(history.conversations), dtype="str", name="conversation_id")
    facts = pd.DataFrame(
        [chat.facts for chat in history.conversations.values()], index=ids, columns=STATED_FACTS
    )
    facts["folder"] = _names(list(facts.folder))
    named_by_folder = facts.folder.map(project_names(facts.folder.dropna()))
    facts["project"] = facts.project.where(facts.project.notna(), named_by_folder)
    facts["source"] = [chat.history.source for chat in history.conversations.values()]
    facts["own_id"] = [
        chat.id for chat in history.conversations.values()
    ]  # before a merge renamed it
    names = {name: _names(list(facts[name])) for name in ["title", *ORIGIN]}
    return facts.assign(**names, parent_id=facts.parent_id.astype("str"))


def _with_origin(rows: pd.DataFrame, facts: pd.DataFrame, history: History) -> pd.DataFrame:
    """A request comes from where the conversation that it belongs to, or serves, comes from."""
    origin = (
        facts[ORIGIN]
        .reindex(rows.conversation_id.fillna(rows.for_conversation))
        .set_axis(rows.index)
    )
    origin["source"] = origin.source.fillna(history.source)
    return rows.assign(**{name: rows[name].fillna(origin[name]) for name in ORIGIN})


def _without_false_zeros(rows: pd.DataFrame, of_source: pd.Series) -> pd.DataFrame:
    """Some sources store "not reported" as 0. A model that never reads or writes there is taken not
    to report."""
    uses_cache = rows.cached_tokens.fillna(0) + rows.cache_write_tokens.fillna(0) > 0
    never_cached = of_source & ~rows.model.isin(rows.model[of_source & uses_cache].unique())
    in_ledger = rows.configuration.notna()  # Operit's ledger tells the two apart
    doubtful = never_cached & ~rows.provider.isin(ALWAYS_REPORT) & ~rows.estimated & ~in_ledger
    return rows.assign(cached_tokens=rows.cached_tokens.mask(doubtful))


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """By time, except that the source's order wins within a conversation: real logs tie, and even
    run backwards."""
    chats = rows.conversation_id.where(rows.purpose == "chat")
    latest_so_far = rows.time.groupby(chats).cummax().fillna(rows.time)
    rows = rows.take(latest_so_far.argsort(kind="stable").to_numpy()).reset_index(drop=True)
    # `seq` is numbered anew, so `previous_seq` must follow it.
    previous = previous_places(rows)
    return rows.assign(seq=rows.index, previous_seq=pd.arrays.IntegerArray(previous, previous < 0))


def _with_unseen_beginnings(rows: pd.DataFrame, facts: pd.DataFrame) -> pd.DataFrame:
    """A table may start in mid-chat. Such a chat's first row reads a long prompt that is like no
    other chat's first."""
    firsts = rows[rows["first"] & rows.conversation_id.map(facts.source).eq("table")].sort_values(
        "prompt_tokens"
    )
    is_like_last = firsts.prompt_tokens.pct_change() < SAME_START
    is_shared = is_like_last | is_like_last.shift(-1, fill_value=False)
    mid_chat = firsts[
        ~is_shared & firsts.calls.eq(1).fillna(False) & (firsts.cached_tokens.fillna(0) > LONG_READ)
    ]
    return rows.assign(events=rows.events.mask(rows.index.isin(mid_chat.index), "resume"))


def _requests(history: History, facts: pd.DataFrame) -> pd.DataFrame:
    rows = _with_names(_possible(to_frame(history.requests, Request), history))
    if history.extra_columns is not None:
        rows = rows.join(history.extra_columns)
    rows = _with_unseen_beginnings(_with_origin(rows, facts, history), facts)
    for source in [source for source in rows.source.unique() if agent_of(source).zero_is_ambiguous]:
        rows = _without_false_zeros(rows, rows.source == source)
    # So that `from_frame` knows both from any rows, and the label also from some of the columns.
    rows = rows.assign(subagent=rows.conversation_id.isin(facts.index[facts.subagent.eq(True)]))
    rows = rows.assign(simulated=history.simulated)
    rows.attrs = {"simulated": True} if history.simulated else {}
    return _in_order(rows[[*LEADING, *rows.columns.difference(LEADING, sort=False)]])


def _request_totals(requests: pd.DataFrame, ids: pd.Index) -> dict[Any, pd.Series]:
    """What each conversation's chat requests add up to."""
    chat = requests.loc[
        requests.purpose == "chat", ["time", "turn_id", "calls", "estimated", *COUNTS]
    ]
    chat["position"] = ids.get_indexer(
        pd.Index(requests.conversation_id[chat.index])
    )  # numbers group faster
    rated = chat[chat.cached_tokens.notna() & ~chat.estimated].groupby("position")
    single_calls = chat[chat.calls.eq(1).fillna(False)].groupby("position")
    totals = {
        "started": chat.groupby("position").time.min(),
        "requests": chat.calls.fillna(1).groupby(chat.position).sum(),
        "turns": rated.turn_id.nunique(),
        "hit_rate": rated.cached_tokens.sum().astype(float) / rated.prompt_tokens.sum(),
        "window_tokens": single_calls.prompt_tokens.last(),
    }
    return {name: total.reindex(range(len(ids))).set_axis(ids) for name, total in totals.items()}


def _message_totals(messages: pd.DataFrame, requests: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """Missing throughout if the messages were not read."""
    if messages.empty:
        return pd.DataFrame(np.nan, ids, ["messages", "think_share", "tool_share"])
    stored = messages.groupby("conversation_id")
    think_chars = stored.think_chars.sum()
    # The thinking is withheld where most of its blocks are empty, or it has fewer characters than
    # reported tokens.
    is_empty = (
        messages[messages.think_blocks > 0]
        .think_chars.eq(0)
        .groupby(messages.conversation_id)
        .mean()
        > 0.5
    )
    thought = requests[requests.purpose == "chat"].groupby("conversation_id").reasoning_tokens.sum()
    withheld = is_empty.reindex(think_chars.index, fill_value=False) | think_chars.sub(thought).lt(
        0
    ).fillna(False)
    totals = {
        "messages": stored.size().reindex(ids, fill_value=0),
        "think_share": (think_chars / stored.chars.sum()).mask(withheld),
        "tool_share": stored.has_tools.mean(),
    }
    return pd.DataFrame(totals, index=ids)


def _short_id(own_id: str, started: pd.Timestamp) -> str:
    """A letter first, so that it is never taken for a number."""
    seed = own_id if len(own_id) >= UNIQUE_ID_LENGTH else f"{own_id} {started}"
    return "c" + b32encode(sha256(seed.encode(errors="replace")).digest()[:5]).decode()[:6].lower()


def _conversations(
    stated: pd.DataFrame, requests: pd.DataFrame, messages: pd.DataFrame
) -> pd.DataFrame:
    counted = _request_totals(requests, stated.index) | dict(
        _message_totals(messages, requests, stated.index)
    )
    for name in STATED_TOTALS:  # the source's own figure wins
        counted[name] = stated[name].astype(float).fillna(counted[name].astype(float))
    columns = {
        "title": stated.title,
        "parent_id": stated.parent_id,
        "subagent": stated.subagent.eq(True),
        "resends_thinking": stated.resends_thinking.astype("boolean"),
        **counted,
        **{name: counted[name].fillna(0).astype("int64") for name in ("requests", "turns")},
        **{name: counted[name].astype("Int64") for name in ("window_tokens", "messages")},
        "short_id": pd.array(list(map(_short_id, stated.own_id, counted["started"])), dtype="str"),
        **{name: stated[name] for name in ORIGIN},
        "home": stated.home.astype("str"),
    }
    rows = pd.DataFrame(columns, copy=False).sort_values("started", kind="stable").reset_index()
    rows.insert(1, "number", rows.index + 1)
    return rows


def _ledger(history: History) -> pd.DataFrame:
    """Operit's `token_usage_records` as stored, with each row's time and kind."""
    rows = pd.DataFrame(history.ledger, columns=list(LEDGER), dtype=object).astype(LEDGER)
    kind = np.select([rows.configId != "", rows.importKey.isna()], ["live", "copied"], "lifetime")
    return rows.assign(
        time=utc_times(rows.occurredAtMs.astype(float)), kind=pd.array(kind, dtype="str")
    )


def _limits(history: History) -> pd.DataFrame:
    """The first of the lines that show each spell at a limit."""
    merged = {history, *(chat.history for chat in history.conversations.values())}
    rows = to_frame([limit for part in merged for limit in part.limits], Limit).dropna(
        subset="reached"
    )
    if rows.empty:  # as most are, and grouping takes time even then
        return rows.reset_index(drop=True)
    rows = rows.sort_values(["resets", "reached"])
    gaps = rows.groupby(["source", "window"], dropna=False)[["reached", "resets"]].diff()
    goes_on = (gaps.resets <= SAME_RESET) | (rows.resets.isna() & (gaps.reached.abs() < SAME_SPELL))
    spell = (~goes_on).groupby([rows.source, rows.window], dropna=False).cumsum()
    firsts = (
        rows.assign(spell=spell)
        .sort_values(["reached", "window"])
        .drop_duplicates(["source", "window", "spell"])
    )
    return firsts.drop(columns="spell").reset_index(drop=True)


def files_frame(found: Sequence[Found], lang: str) -> pd.DataFrame:
    rows = [
        (
            readable(file.shown),
            file.reader.source if file.reader else None,
            f"passed.{file.passed_over}" if file.passed_over else "",
            readable(file.error.messages[lang]) if file.error else "",
        )
        for file in found
    ]
    return pd.DataFrame(rows, columns=FILE_COLUMNS, dtype="str")


def _no_usage(history: History) -> InputError:
    if history.faults:
        return next(iter(history.faults.values()))
    skipped = history.skipped
    if +skipped:
        counts = {
            name: skipped[name]
            for name in ("unreadable_lines", "impossible_rows", "calls_without_usage")
        }
        return problem(
            "This history holds no token usage that can be used. Skipped: {unreadable_lines} "
            "unreadable lines, {calls_without_usage} calls without usage and {impossible_rows} "
            "impossible rows (a negative count, no valid time, or more cached than sent: "
            "prompt_tokens must include the cached part).",
            **counts,
        )
    return problem("This history holds no token usage. Pass one with at least one answered turn.")


def to_account(history: History) -> Account:
    facts = _stated_facts(history)
    requests = _requests(history, facts)
    skips = to_frame(history.skips, Skip)
    skipped = dict(+history.skipped) | skip_counts(skips)
    if requests.empty:
        raise _no_usage(history)
    messages = to_frame(history.messages, Message)
    return Account(
        source=history.source,
        conversations=_conversations(facts, requests, messages),
        messages=messages if history.text else messages.drop(columns="text"),
        parts=to_frame(history.parts, Part),
        requests=requests,
        token_usage_records=_ledger(history),
        tool_calls=to_frame(history.tool_calls, ToolCall),
        tools_offered=to_frame(history.tools_offered, ToolOffered),
        compactions=to_frame(history.compactions, Compaction),
        limits=_limits(history),
        snapshot=history.snapshot,
        simulated=history.simulated,
        skipped=skipped,
        skips=skips,
        details=history.details,
        app_prices=history.app_prices,
    )
