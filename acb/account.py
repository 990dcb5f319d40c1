"""An account: one history as frames, with the settings that apply to it."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

import pandas as pd
from dateutil.tz import gettz, tzlocal

from acb.settings import Price, Settings
from acb.words import say
from acb_gauge.errors import InputError


@dataclass(frozen=True, repr=False, eq=False)
class Account:
    """docs/frames.md describes each frame."""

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
    app_prices: dict[tuple[str, str, str], Price] = field(default_factory=dict)  # by configuration, provider, model
    settings: Settings = field(default_factory=Settings)
    _undated: "Account | None" = None

    def __repr__(self) -> str:
        first, last = local(self.requests.time).agg(["min", "max"])
        counts = {"conversations": int(self.conversations.requests.gt(0).sum()), "rows": len(self.requests)}
        text = self.say("account", source=self.say(f"source.{self.source}"), first=first, last=last, **counts)
        return text + (
            self.say("snapshot", time=f"{self.snapshot:%Y-%m-%d %H:%M}".removesuffix(" 00:00")) if self.snapshot else ""
        )

    @property
    def evidence(self) -> str:
        """The label that each figure from this account carries."""
        return "simulated" if self.simulated else "measured"

    def say(self, key: str, **values: Any) -> str:
        return say(key, self.settings.lang, evidence=say(self.evidence, self.settings.lang), **values)

    def undated(self) -> "Account":
        """The whole history, whatever `since` and `until` say."""
        return replace(self._undated, settings=self.settings) if self._undated else self

    def tweak(self, **changes: Any) -> "Account":
        """The same history under other settings. `account.settings.save()` keeps them."""
        settings = self.settings.tweak(**changes)
        whole = replace(self.undated(), settings=settings)
        return _within_dates(whole) if settings.since or settings.until else whole


def conversation_numbers(account: Account) -> pd.Series:
    """The number that stands for each conversation id in whatever is shown or shared."""
    return account.conversations.set_index("conversation_id").number


def local(times: pd.Series) -> pd.Series:
    return times.dt.tz_convert(gettz() or tzlocal())


def midnight(day: date) -> datetime:
    """The start of a local day."""
    return datetime.combine(day, time(), tzlocal())


def _within_dates(whole: Account) -> Account:
    start = midnight(max(whole.settings.since or date.min, date(1971, 1, 1)))
    end = midnight(min(whole.settings.until or date.max, date(2200, 1, 1)) + timedelta(days=1))
    dated = {name: getattr(whole, name) for name in ("requests", "messages", "token_usage_records", "compactions")}
    frames = {name: frame[frame.time.between(start, end, inclusive="left")] for name, frame in dated.items()}
    if frames["requests"].empty:
        first, last = local(whole.requests.time).agg(["min", "max"])
        raise InputError(f"No requests in those dates. The history runs from {first:%Y-%m-%d} to {last:%Y-%m-%d}.")
    for name in "conversations", "parts", "tool_calls", "tools_offered":
        frame = getattr(whole, name)
        frames[name] = frame[frame.conversation_id.isin(frames["requests"].conversation_id)]
    return replace(whole, **frames, _undated=whole)
