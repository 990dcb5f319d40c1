"""How to take a step in the user's own agent: at the version that its log shows, and beside what it
has set."""

import json
import math
import tomllib
from collections.abc import Iterator
from datetime import datetime
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from acb.account import Account
from acb.agents import as_run, version_number
from acb.agents.record import BY_HAND, Agent, Bug, InUse, Setting
from acb.diagnosis.arrays import for_each
from acb.diagnosis.blame import newest_version
from acb.diagnosis.frame import diagnosed, diagnosed_arrays
from acb.list_prices import context_window
from acb.replay.fix import Fix, fix_since, shown_since
from acb.replay.planner import Plan, Step
from acb.replay.remedies import REMEDIES
from acb.replay.runs import Replay
from acb.skills import InputError
from acb.text_files import read_text

POSSIBLE: dict[str, Any] = {
    "TOKENS": range(5000, 1_000_001, 1000),
    "MINUTES": (5, 60, 720),
}  # values, by unit
SWITCHED_OFF = ("", "0", "false", "none")
CLOSE = 0.05  # a threshold within this share of ours is the same
NEAREST = 25  # requests


class InForce(NamedTuple):
    """A remedy that the agent's settings file already holds."""

    remedy: str
    value: int
    since: datetime | None  # from when the logs show it. None if they always did
    result: Fix | None


class Advice:
    """For one agent. Of its settings file, only the keys of its remedies and of its log keeping are
    looked at."""

    def __init__(self, replay: Replay, plan: Plan) -> None:
        self.plan = plan
        self.replay, self.account, requests = replay, replay.account, replay.requests
        self.version = newest_version(diagnosed_arrays(self.account.whole()), replay.source)
        self._last = np.where(requests.is_chat & ~requests.subagent, requests.seq, -1).argmax()
        self.agent = as_run(replay.agent, requests.version[self._last])
        self.files = _settings_files(self.account, self.agent)
        self.file = self.files[0] if self.files else None
        self.is_unreadable = False
        try:
            self._stored = dict(flattened(_parsed(self.file))) if self.file else {}
        except (InputError, ValueError, RecursionError, AttributeError):
            self._stored, self.is_unreadable = {}, True

    @cached_property
    def in_use(self) -> InUse:
        """The main chats' latest model. Its window can be slow to look up, and only a setting's
        value needs it."""
        requests, last = self.replay.requests, self._last
        model, provider = (
            for_each(names, str)[last] or "PROVIDER"
            for names in (requests.model, requests.provider)
        )
        window, largest = (
            context_window(model) if self.agent.settings_file else None,
            requests.prompt.max(),
        )
        holds = int(max(window or InUse().window, largest))
        long_cache = bool(requests.long_share[last])
        return InUse(
            model, provider, holds, largest, long_cache=long_cache, as_counted=self._as_counted
        )

    def _as_counted(self, tokens: float) -> float:
        """The app's own count of such a prompt. The ratio moves with the size, so the nearest
        prompts give it."""
        s = self.replay.requests[~np.isnan(self.replay.requests.app_tokens)]
        if (on_latest_model := s.model == self.in_use.model).any():
            s = s[on_latest_model]
        nearest = s[np.argsort(abs(s.prompt - tokens), kind="stable")[:NEAREST]]
        return (
            tokens * float(np.median(nearest.app_tokens / nearest.prompt))
            if len(s.prompt)
            else tokens
        )

    def keys(self, step: Step, setting: Setting | None = None) -> dict[str, Any]:
        chosen = setting or self.setting(step.action)
        return chosen.keys(step.value, self.in_use._replace(largest_prompt=step.largest_prompt))

    def setting(self, remedy: str) -> Setting:
        return self.agent.remedies.get(remedy, BY_HAND)

    def lacks(self, setting: Setting) -> bool:
        """Whether the logged version is too old for it."""
        return bool(self.version) and self.version < version_number(setting.since)

    def upgrade(self) -> str:
        """The one version that has every advised setting, and none of the bugs that the losses look
        like. Or ""."""
        own = (step for step in self.plan.steps if step.replay is self.replay and self.keys(step))
        needed = [
            self.setting(step.action).since for step in own if self.lacks(self.setting(step.action))
        ]
        return max(
            [*needed, *(bug.fixed for bug in self.open_bugs())], key=version_number, default=""
        )

    def open_bugs(self) -> list[Bug]:
        """Those that the losses look like, and that the newest logged version still has."""
        s = diagnosed_arrays(self.account)
        return [bug for bug in self.agent.bugs if (s.bug_open & (s.bug == bug.name)).any()]

    def overridden_by(self, step: Step) -> list[str]:
        """The keys in the file that would win over this step's setting."""
        setting = self.setting(step.action)
        same_effect = self.keys(step, setting.older) if setting.older else {}
        return [
            key
            for key, value in self._stored.items()
            if any(fnmatch(key, pattern) for pattern in setting.overridden_by)
            and str(value).lower() not in SWITCHED_OFF
            and key.rpartition(".")[2] not in same_effect
        ]

    def set_value(self, remedy: str) -> int | None:
        """The value of this remedy that comes closest to what the file holds. None if it holds
        none."""
        setting = self.setting(remedy)

        def distance(value: int) -> float:
            wanted = list(flattened(setting.keys(value, self.in_use)))
            return (
                sum(_distance(own, self._stored.get(key)) for key, own in wanted)
                if wanted
                else math.inf
            )

        possible = (
            POSSIBLE.get(REMEDIES[remedy].unit, ())
            if self._stored and setting.goes_in == "file"
            else ()
        )
        best: int | None = min(possible, key=distance, default=None)
        return best if best and distance(best) < math.inf else None

    def is_set(self, step: Step) -> bool:
        value = self.set_value(step.action)
        return (
            value is not None
            and abs(value - step.value) <= CLOSE * step.value
            and not self.overridden_by(step)
        )

    def in_force(self) -> Iterator[InForce]:
        for remedy in self.agent.remedies:
            if (value := self.set_value(remedy)) and not REMEDIES[
                remedy
            ].by_hand:  # no log would show those
                since = shown_since(self.replay, remedy, value)
                yield InForce(
                    remedy, value, since, fix_since(self.account, since) if since else None
                )

    def keeps_logs_for(self) -> int | None:
        """The days after which the agent deletes a log, if it does."""
        if not self.agent.keeps_logs:
            return None
        usual, key = self.agent.keeps_logs
        return own if isinstance(own := self._stored.get(key, usual), int) else None


def _distance(wanted: Any, stored: Any) -> float:
    if all(type(value) in (int, float) for value in (wanted, stored)):
        return float(abs(wanted - stored))
    return 0 if wanted == stored else math.inf


def flattened(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its key, with dots between the levels."""
    for key, value in table.items():
        yield from (
            flattened(value, f"{above}{key}.")
            if isinstance(value, dict)
            else [(f"{above}{key}", value)]
        )


def _settings_files(account: Account, agent: Agent) -> list[Path]:
    """One for each of the agent's homes that the requests come from, the costliest home first."""
    rows = diagnosed(account)
    rows = rows[rows["source"] == agent.source]
    homes = rows.conversation_id.map(account.conversations.set_index("conversation_id").home)
    weights = rows.input_weight.groupby(homes).sum().sort_values(ascending=False, kind="stable")
    files = [Path(home, Path(agent.settings_file).name) for home in weights.index]
    return [file for file in files if file.is_file() and file.suffix != ".yml"]


def _parsed(file: Path) -> Any:
    text = read_text(file, limit_mb=8)
    return tomllib.loads(text) if file.suffix == ".toml" else json.loads(text.strip() or "{}")


def to_paste(agent: Agent, setting: Setting, keys: dict[str, Any]) -> str:
    """The keys as the agent's settings file, or a shell, takes them."""
    if setting.goes_in == "environment":
        return " ".join(f"{name}={value}" for name, value in keys.items())
    if agent.settings_file.endswith(".toml"):
        import tomlkit

        return tomlkit.dumps(keys).strip()
    return json.dumps(keys)[1:-1]
