"""How to take a step in the user's own agent, at its version and beside what it has set."""

import json
import math
import tomllib
from collections.abc import Iterator, Sequence
from datetime import datetime
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from acb.account import Account
from acb.agents import as_run, version_number
from acb.agents.record import BY_HAND, USUAL_WINDOW, Agent, Bug, InUse, Setting, joined
from acb.diagnosis.blame import newest_version
from acb.diagnosis.frame import diagnosed
from acb.list_prices import context_window
from acb.replay.fix import Fix, fix_since
from acb.replay.fix.new_settings import shown_since
from acb.replay.planner import Plan, Step, latest_request
from acb.replay.remedies import REMEDIES
from acb.replay.runs import Replay
from acb.skills import InputError
from acb.text_files import read_text

# By unit, the values that a settings file may hold
POSSIBLE: dict[str, Sequence[int]] = {
    "TOKENS": range(5000, 1_000_001, 1000),
    "MINUTES": (5, 60, 720),
}
POSSIBLE_CAPS = range(25_000, 499, -250)  # downwards, as all caps under a tool's least look alike
SWITCHED_OFF = ("", "0", "false", "none")
CLOSE = 0.05  # a threshold within this share of ours is the same
NEAREST = 25  # requests
LINE = 96  # characters of a setting to paste


class InForce(NamedTuple):
    """A remedy that the agent's settings file already holds."""

    remedy: str
    value: int
    since: datetime | None  # from when the logs show it. None if they always did
    result: Fix | None


class Advice:
    """For one agent. In its settings file, we look only at its remedies and its log keeping."""

    def __init__(self, replay: Replay, plan: Plan) -> None:
        self.plan = plan
        self.replay = replay
        self.account = replay.account
        self.version = newest_version(diagnosed(self.account.whole()), replay.source)
        self._latest = latest_request(replay.rows)
        self.agent = as_run(replay.agent, self._latest["version"])
        self.files = _settings_files(self.account, self.agent)
        self.file = self.files[0] if self.files else None
        self._stored: dict[str, Any] = {}
        self.is_unreadable = False
        try:
            if self.file:
                self._stored = dict(flattened(_parsed(self.file)))
        except (InputError, ValueError, RecursionError, AttributeError):
            self.is_unreadable = True

    # What to set

    @cached_property
    def in_use(self) -> InUse:
        """The main chats' latest model. Its window can be slow to look up, so this waits."""
        names = self._latest[["model", "provider"]].fillna("")
        model = names["model"] or "MODEL"
        listed_window = context_window(model) if self.agent.settings_file else None
        largest = self.replay.rows.prompt.max()
        return InUse(
            model=model,
            provider=names["provider"] or "PROVIDER",
            window=int(max(listed_window or USUAL_WINDOW, largest)),
            largest_logged=largest,
            long_cache=bool(self._latest["long_share"]),
            tools=frozenset(self.account.whole().tool_calls.tool.dropna().unique()),
            as_counted=self._as_counted,
        )

    def _as_counted(self, tokens: float) -> float:
        """The app's own count of a prompt of so many tokens.

        The ratio moves with the size, so we take it from the prompts nearest to that size.
        """
        rows = self.replay.rows[["model", "prompt", "app_tokens"]].dropna(subset="app_tokens")
        if rows.empty:
            return tokens
        is_on_latest_model = rows.model == self.in_use.model
        if is_on_latest_model.any():
            rows = rows[is_on_latest_model]
        distance = (rows.prompt - tokens).abs()
        nearest = rows.loc[distance.sort_values(kind="stable").index[:NEAREST]]
        return tokens * float((nearest.app_tokens / nearest.prompt).median())

    def setting(self, remedy: str) -> Setting:
        return self.agent.remedies.get(remedy, BY_HAND)

    def keys(self, step: Step, setting: Setting | None = None) -> dict[str, Any]:
        chosen = setting or self.setting(step.action)
        in_use = self.in_use._replace(largest_prompt=step.largest_prompt)
        if step.policy.drop_unused:
            in_use = in_use._replace(unused=self.replay.unused.names)
        return chosen.keys(step.value, in_use)

    def _beside_stored(self, key: str, value: Any) -> Any:
        stored = self._stored.get(key)
        return stored if stored == "off" else joined(stored, value)  # a Skill that is off stays off

    def merged(self, keys: dict[str, Any], above: str = "") -> dict[str, Any]:
        """The keys, with each list after the entries that the file has there. This is private.

        A TOML file needs none of that: its lists of tables grow by what is pasted.
        """
        if self.agent.settings_file.endswith(".toml"):
            return keys
        return {
            key: self.merged(value, f"{above}{key}.")
            if isinstance(value, dict)
            else self._beside_stored(f"{above}{key}", value)
            for key, value in keys.items()
        }

    def shared_tables(self, step: Step) -> list[str]:
        """The step's JSON objects in which the file has other keys, which pasting would lose."""
        if self.agent.settings_file.endswith(".toml"):
            return []
        keys = self.keys(step)
        others = self._stored.keys() - dict(flattened(keys)).keys()
        return [key for key in keys if any(other.startswith(f"{key}.") for other in others)]

    # Whether to upgrade

    def lacks(self, setting: Setting) -> bool:
        """Whether the logged version is too old for it."""
        return bool(self.version) and self.version < version_number(setting.since)

    def lacks_setting_for(self, step: Step) -> bool:
        return self.lacks(self.setting(step.action)) and bool(self.keys(step))

    def open_bugs(self) -> list[Bug]:
        """Those that the losses look like, and that the newest logged version still has."""
        rows = diagnosed(self.account)
        names = set(rows.bug[rows.bug_open])
        return [bug for bug in self.agent.bugs if bug.name in names]

    def upgrade(self, *asked: Step) -> str:
        """The first version with every advised or `asked` setting and no open bug. Else ""."""
        steps = [*asked, *(step for step in self.plan.steps if step.replay is self.replay)]
        needed = [self.setting(step.action).since for step in steps if self.lacks_setting_for(step)]
        needed += [bug.fixed for bug in self.open_bugs()]
        return max(needed, key=version_number, default="")

    # What the settings file holds

    @cached_property
    def summaries_off(self) -> list[str]:
        """The keys in the file that switch the automatic summaries off."""
        switches = self.agent.summaries_off
        return [
            key for key, value in self._stored.items() if key in switches and switches[key](value)
        ]

    def overridden_by(self, step: Step) -> list[str]:
        """The keys in the file that would win over this step's setting."""
        setting = self.setting(step.action)
        same_effect = self.keys(step, setting.older) if setting.older else {}
        replaced = dict(flattened(self.keys(step)))
        switched_off = self.summaries_off if step.remedy.replaces_summaries else []
        return [key for key in switched_off if key not in replaced] + [
            key
            for key, value in self._stored.items()
            if any(fnmatch(key, pattern) for pattern in setting.overridden_by)
            and str(value).lower() not in SWITCHED_OFF
            and key.rpartition(".")[2] not in same_effect
        ]

    def set_value(self, remedy: str) -> int | None:
        """The value of this remedy that comes closest to what the file holds, if it holds one."""
        setting = self.setting(remedy)
        if not self._stored or setting.goes_in != "file":
            return None

        def distance(value: int) -> float:
            wanted = dict(flattened(setting.keys(value, self.in_use)))
            if not wanted:
                return math.inf
            return sum(_distance(own, self._stored.get(key)) for key, own in wanted.items())

        if remedy == "cap_results":  # the nearest cap would pass for one that raises the limit
            return next((cap for cap in POSSIBLE_CAPS if distance(cap) == 0), None)
        closest = min(POSSIBLE.get(REMEDIES[remedy].unit, ()), key=distance, default=None)
        return closest if closest and distance(closest) < math.inf else None

    def is_set(self, step: Step) -> bool:
        if step.policy.drop_unused:
            return all(
                self._beside_stored(key, value) == self._stored.get(key)
                for key, value in flattened(self.keys(step))
            )
        value = self.set_value(step.action)
        if value is None or self.overridden_by(step):
            return False
        return bool(abs(value - step.value) <= CLOSE * step.value)

    def in_force(self) -> Iterator[InForce]:
        for remedy in self.agent.remedies:
            if REMEDIES[remedy].by_hand:  # no log would show it
                continue
            if REMEDIES[remedy].replaces_summaries and self.summaries_off:
                continue
            if value := self.set_value(remedy):
                since = shown_since(self.replay, remedy, value)
                result = fix_since(self.account, since, self.plan.replays) if since else None
                yield InForce(remedy, value, since, result)

    def keeps_logs_for(self) -> int | None:
        """The days after which the agent deletes a log, if it does."""
        if not self.agent.keeps_logs:
            return None
        usual, key = self.agent.keeps_logs
        days = self._stored.get(key, usual)
        return days if isinstance(days, int) else None


def _distance(wanted: Any, stored: Any) -> float:
    if all(type(value) in (int, float) for value in (wanted, stored)):
        return float(abs(wanted - stored))
    return 0 if wanted == stored else math.inf


def flattened(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its key, with dots between the levels."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{above}{key}.")
        else:
            yield f"{above}{key}", value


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
    # A long list goes on over several lines, which break only between its entries.
    first, *entries = json.dumps(keys, separators=(",\n", ": "))[1:-1].split("\n")
    lines = [first]
    for entry in entries:
        if len(lines[-1]) + len(entry) < LINE:
            lines[-1] += f" {entry}"
        else:
            lines.append(entry)
    return "\n".join(lines)
