"""An account as it may be shared: the same numbers, under neutral names such as `mcp-1`.

Whatever is meant for sharing is made from `shared(account)`, so no sentence, table or figure has to
hide a name.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatch
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acb.account import FRAMES, Account
from acb.agents import AGENTS, version_number
from acb.answer import Answer
from acb.answer.advice import Advice
from acb.list_prices import FREE, HOSTS, list_prices
from acb.prefix.bodies import ORDER
from acb.privacy import public_name
from acb.replay.planner import Plan, Step
from acb.replay.runs import Replay
from acb.settings import Settings

# The columns of text that stay as they are. Any that is neither here nor in `Names.columns` is
# dropped.
OUR_WORDS = ("purpose", "grain", "events", "tool_sizes", "kind", "sender", "state", "short_id")
NEVER_SHOWN = (  # they only link rows or pick them
    *("conversation_id", "for_conversation", "parent_id", "session_id", "turn_id"),
    *("home", "configuration", "stated_cause", "trigger", "reason"),
)
BLANKED = ("title", "stated_detail")
VERSION = r"v?\d+(\.\d+){0,3}(-(alpha|beta|dev|nightly|preview|rc)[\d.]*)?"
OUR_CHANGES = (
    r"system prompt(, line \d+)?|earlier messages replaced|tools: order|(system|tools|messages)(: "
    r"[a-z_]+)?|model"
)
AS_LETTERS = str.maketrans("1234567890", "abcdefghij")


@cache
def _public(kind: str) -> frozenset[str]:
    lists = tomllib.loads(Path(__file__).with_name("public_names.toml").read_text(encoding="utf-8"))
    return frozenset(lists[kind].split())


class Names:
    """Gives each name as it may be shared. `real` holds what each neutral name stands for."""

    def __init__(self, whole: Account) -> None:
        self._whole = whole
        self._numbers: dict[str, dict[str, int]] = defaultdict(dict)
        self.real: dict[str, str] = {}
        self.model = cache(self._model)
        self.columns: dict[str, Callable[[str], str]] = {
            "tools": lambda names: " ".join(map(self.tool, names.split())),
            "tool": self.tool,
            "subagent_type": lambda name: self._if_listed("subagent", name),
            "provider": self.provider,
            "model": self.model,
            "source": self.source,
            "version": self.version,
            "stated_change": self.change,
            "effort": lambda name: self._if_listed("effort", name),
            "speed": lambda name: self._if_listed("speed", name),
            "service_tier": lambda name: self._if_listed("speed", name),
            "region": lambda name: self._if_listed("region", name),
            "project": lambda name: self._numbered("project", name),
            "history": lambda name: self._numbered("history", name),
        }

    def _numbered(self, kind: str, name: str) -> str:
        numbers = self._numbers[kind]
        return f"{kind}-{numbers.setdefault(name, len(numbers) + 1)}"

    def _noted(self, neutral: str, name: str) -> str:
        self.real[neutral] = name
        return neutral

    def _if_listed(self, kind: str, name: str) -> str:
        return (
            name if name.lower() in _public(kind) else self._noted(self._numbered(kind, name), name)
        )

    def tool(self, name: str) -> str:
        """The tools of one MCP server, or of one package, keep one first name."""
        name = re.sub(r"\s+", "_", name)  # as `requests.tools` has it
        parts = re.fullmatch(r"mcp__(.+?)__(.+)", name) or re.fullmatch(r"(.+?)(?::|__)(.+)", name)
        if not parts:
            return self._if_listed("tool", name)
        server, own = parts.groups()
        if server.lower() not in _public("package"):
            server = self._numbered("mcp" if name.startswith("mcp__") else "package", server)
        elif own.lower() in _public("tool"):
            return name
        return self._noted(f"{server}:{self._numbered('tool', name)}", name)

    def provider(self, name: str) -> str:
        """A private one keeps the word that prices go by, as in `provider-1/bedrock`."""
        if name.lower() in _public("provider"):
            return name
        signs = (
            found[0].strip("./")
            for sign in (*HOSTS.values(), FREE)
            if (found := re.search(sign, f"{name}/", re.I))
        )
        return self._noted("/".join([self._numbered("provider", name), *signs]), name)

    def _model(self, name: str) -> str:
        """A gateway's prefix is a provider's name, unless a public price list has the model under
        that prefix."""
        *prefixes, bare = name.split("/")
        if all(
            prefix.lower() in _public("provider") for prefix in prefixes if re.search(r"\w", prefix)
        ):
            return name
        neutral = "/".join([*map(self.provider, prefixes), bare])
        rows = self._whole.requests[self._whole.requests.model == name].fillna({"provider": ""})
        for row in rows.drop_duplicates("provider").to_dict("records"):
            about = (
                row["provider"],
                pd.DatetimeIndex([row["time"]]),
                np.zeros(1),
                False,
                self._whole.settings,
            )
            if not np.array_equal(
                list_prices(name, *about), list_prices(neutral, *about), equal_nan=True
            ):
                return name
        return self._noted(neutral, name)

    def source(self, name: str) -> str:
        return (
            name
            if name in (*AGENTS, "several")
            else self._noted(self._numbered("agent", name), name)
        )

    def version(self, name: str) -> str:
        """A build of one's own keeps its number, which known bugs go by, and is told from others by
        a letter."""
        if re.fullmatch(VERSION, name) or any(name in agent.relatives for agent in AGENTS.values()):
            return name
        number = ".".join(map(str, version_number(name))) if re.match(VERSION, name) else ""
        return self._noted(
            f"{number}-{self._numbered('build', name).translate(AS_LETTERS)}".lstrip("-"), name
        )

    def change(self, text: str) -> str:
        """The readers word a change in a few known ways. A usage table can hold any text."""
        if re.fullmatch(OUR_CHANGES, text) or any(
            text in settings.split() for settings in ORDER.values()
        ):
            return text
        if re.match("tools: [-+~]", text):
            changes = text.removeprefix("tools: ").split(", ")
            return "tools: " + ", ".join(
                re.sub("[^-+~].*", lambda name: self.tool(name[0]), one) for one in changes
            )
        if " -> " in text and set(models := text.split(" -> ")) <= set(self._whole.requests.model):
            return " -> ".join(map(self.model, models))
        return self._noted(self._numbered("change", text), text)

    def frame(self, rows: pd.DataFrame) -> pd.DataFrame:
        texts = [name for name, kind in rows.dtypes.items() if kind.kind == "O"]
        rows = rows.drop(
            columns=[
                name
                for name in texts
                if name not in (*OUR_WORDS, *NEVER_SHOWN, *BLANKED, *self.columns)
            ]
        )
        for name in rows.columns.intersection(list(BLANKED)):
            rows[name] = pd.Series(index=rows.index, dtype="str")
        for name in rows.columns.intersection(list(self.columns)):
            neutral = {own: own and self.columns[name](own) for own in rows[name].dropna().unique()}
            rows[name] = rows[name].map(neutral).astype("str")
        return rows

    def settings(self, own: Settings) -> Settings:
        """Settings that name models and tools must still find them."""
        models = {model.lower(): model for model in self._whole.requests.model.unique()}
        prices: dict[str, Any] = {}
        for name, price in own.prices.items():
            model = models.get(public_name(name).lower())
            prices.setdefault(self.model(model) if model else self._numbered("model", name), price)
        look, write = self._tools_that_fit(own.look_tools), self._tools_that_fit(own.write_tools)
        return replace(own, prices=prices, look_tools=look, write_tools=write)

    def _tools_that_fit(self, patterns: Sequence[str]) -> tuple[str, ...]:
        def bare(tool: str) -> str:
            return tool.replace("__", ":").rpartition(":")[2].lower()

        tools = self._whole.tool_calls.tool.dropna().unique()
        return tuple(
            bare(self.tool(tool))
            for tool in tools
            if any(fnmatch(bare(tool), p.lower()) for p in patterns)
        )


@dataclass(frozen=True, repr=False, eq=False)
class Shared(Answer):
    """`real_names` is for the user's own screen alone."""

    titles: bool = False
    real_names: dict[str, str] = field(default_factory=dict)

    @cached_property
    def advice(self) -> dict[str, Advice]:
        return {
            replay.source: _SharedAdvice(replay, self.plan, self.real_names)
            for replay in self.replays
        }


class _SharedAdvice(Advice):
    """The agent's settings file holds the real names, and keys that can be a path or an account's
    number."""

    def __init__(self, replay: Replay, plan: Plan, real_names: dict[str, str]) -> None:
        super().__init__(replay, plan)
        self._real_names = real_names

    @cached_property
    def _own(self) -> Advice:
        own, used, real = Advice(self.replay, self.plan), self.in_use, self._real_names
        own.in_use = used._replace(
            model=real.get(used.model, used.model), provider=real.get(used.provider, used.provider)
        )
        return own

    def set_value(self, remedy: str) -> int | None:
        return self._own.set_value(remedy)

    def overridden_by(self, step: Step) -> list[str]:
        """Our own patterns, in place of the keys that fit them."""
        keys, patterns = self._own.overridden_by(step), self.setting(step.action).overridden_by
        return [pattern for pattern in patterns if any(fnmatch(key, pattern) for key in keys)]


def _with_names(account: Account, names: Names, settings: Settings) -> dict[str, Any]:
    frames = {name: getattr(account, name) for name in FRAMES}
    del frames["files"]  # only counted
    app_prices = {
        (setup, names.provider(provider), names.model(public_name(model))): price
        for (setup, provider, model), price in account.app_prices.items()
    }
    where = tuple(
        (
            name,
            tuple(
                names.columns.get(name, str)(value) if isinstance(value, str) else value
                for value in values
            ),
        )
        for name, values in account._where
    )
    return {
        **{name: names.frame(rows) for name, rows in frames.items()},
        **{
            "source": names.source(account.source),
            "settings": settings,
            "app_prices": app_prices,
            "_where": where,
        },
        "real_names": names.real,
    }


def shared(account: Account, titles: bool = False) -> Shared:
    """The account with only public names in it. `titles` keeps the history's own names."""
    if isinstance(account, Shared) and account.titles <= titles:
        return account
    account = Answer.of(account)
    whole = account.whole()
    names = Names(whole)
    settings = account.settings if titles else names.settings(account.settings)

    def copy(part: Account, **more: Any) -> Shared:
        values = {own.name: getattr(part, own.name) for own in fields(Account) if own.init}
        return Shared(
            **values | ({} if titles else _with_names(part, names, settings)) | more, titles=titles
        )

    return copy(account, _whole=None if whole is account else copy(whole))
