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
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from acb.account import FRAMES, NAMEABLE, Account
from acb.agents import AGENTS, version_number
from acb.answer import Answer
from acb.answer.advice import Advice
from acb.answer.bill_check import BillCheck
from acb.list_prices import FREE, HOSTS, list_prices
from acb.prefix.bodies import ORDER
from acb.privacy import public_name
from acb.readers.row_types import INSTRUCTIONS, SCOPES, SKILL_LISTING, SYSTEM_PROMPT
from acb.replay.planner import Plan, Step
from acb.replay.runs import Replay
from acb.settings import Settings

# Every column of text is listed here or in `Names.columns`. Any other is dropped.
OUR_WORDS = (
    *("purpose", "grain", "events", "tool_sizes", "kind", "sender", "state", "short_id"),
    *("export", "billed_currency"),
)
ITEMS = ("offered", "uses")  # the frames whose `name` is that of a tool, a Skill, a file and so on
# These stay too, since they link or pick rows. Nothing that is shared shows them.
NEVER_SHOWN = (
    "conversation_id",
    "for_conversation",
    "parent_id",
    "session_id",
    "turn_id",
    "home",
    "configuration",
    "stated_cause",
    "trigger",
    "reason",
)
BLANKED = ("title", "card", "configuration_name", "stated_detail", "request_id", "server")
VERSION = r"v?\d+(\.\d+){0,3}(-(alpha|beta|dev|nightly|preview|rc)[\d.]*)?"
# The ways in which the readers word a change of the prompt, without any name.
OUR_CHANGES = (
    r"system prompt(, line \d+)?",
    r"earlier messages replaced",
    r"tools: order",
    r"(system|tools|messages)(: [a-z_]+)?",
    r"model",
)
AS_LETTERS = str.maketrans("1234567890", "abcdefghij")
PRIVATE = "private"  # in place of the words of a model's name that are not public
BETWEEN_WORDS = r"([-_.:/@~\[\]() ]+)"
# A version, a size or a date. A longer number may be an account's.
MODEL_NUMBER = r"[a-z]?\d{1,4}([a-z]\d{0,3}[a-z]?)?|20\d{6}"
# Cache rules go by these, also within a longer word.
FAMILIES = "claude|codex|deepseek|gemini|kimi|moonshot|qwen"


@cache
def public_names(kind: str) -> frozenset[str]:
    file = Path(__file__).with_name("public_names.toml")
    lists = tomllib.loads(file.read_text(encoding="utf-8"))
    return frozenset(lists[kind].split())


def bare_tool(tool: str) -> str:
    """A tool's name without its server or package."""
    return tool.replace("__", ":").rpartition(":")[2].lower()


def _is_public(word: str) -> bool:
    """For a word of a model's name, such as `sonnet`, `qwen3` or `4o`."""
    known = public_names("model") | public_names("provider")
    return bool(re.fullmatch(MODEL_NUMBER, word)) or re.sub(r"\d{1,2}$", "", word) in known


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
            "target": lambda name: self._numbered("target", name),
        }

    def _numbered(self, kind: str, name: str) -> str:
        """Such as `tool-3`. A name always gets the same number."""
        numbers = self._numbers[kind]
        number = numbers.setdefault(name, len(numbers) + 1)
        return f"{kind}-{number}"

    def _noted(self, neutral: str, name: str) -> str:
        self.real[neutral] = name
        return neutral

    def _if_listed(self, kind: str, name: str) -> str:
        if name.lower() in public_names(kind):
            return name
        return self._noted(self._numbered(kind, name), name)

    def tool(self, name: str) -> str:
        """The tools of one MCP server, or of one package, keep one first name."""
        name = re.sub(r"\s+", "_", name)  # as `requests.tools` has it
        parts = re.fullmatch(r"mcp__(.+?)__(.+)", name) or re.fullmatch(r"(.+?)(?::|__)(.+)", name)
        if not parts:
            return self._if_listed("tool", name)
        server, own = parts.groups()
        if server.lower() not in public_names("package"):
            server = self._numbered("mcp" if name.startswith("mcp__") else "package", server)
        elif own.lower() in public_names("tool"):
            return name
        return self._noted(f"{server}:{self._numbered('tool', name)}", name)

    def provider(self, name: str) -> str:
        """A private one keeps the word that prices go by, as in `provider-1/bedrock`."""
        if name.lower() in public_names("provider"):
            return name
        parts = [self._numbered("provider", name)]
        for sign in (*HOSTS.values(), FREE):
            found = re.search(sign, f"{name}/", re.IGNORECASE)
            if found:
                parts.append(found[0].strip("./"))
        return self._noted("/".join(parts), name)

    def _public_words(self, name: str) -> str:
        """`acme-prod-gpt-5.4` becomes `private-a-gpt-5.4`, and so keeps its maker's cache rules."""
        pieces = re.split(BETWEEN_WORDS, name)
        words = pieces[::2]
        if all(_is_public(word.lower()) for word in words if word):
            return name
        own = self._numbered(PRIVATE, name).translate(AS_LETTERS)
        neutral = ""
        is_in_private_part = False
        for word, gap in zip(words, [*pieces[1::2], ""], strict=True):
            is_its_number = is_in_private_part and re.fullmatch(MODEL_NUMBER, word.lower())
            if not word or (_is_public(word.lower()) and not is_its_number):
                neutral += word + gap
                is_in_private_part = False
            elif family := re.search(FAMILIES, word.lower()):
                neutral += f"{own}-{family[0]}{gap}"
                is_in_private_part = False
            elif is_in_private_part:
                neutral = neutral.rpartition(own)[0] + own + gap
            else:
                neutral += own + gap
                is_in_private_part = True
        return neutral

    def _model(self, name: str) -> str:
        """A gateway's prefix is treated as a provider's name.

        A part stays if a public price list has the model only under that part.
        """
        *prefixes, bare = name.split("/")
        hosts = [
            self.provider(prefix) if re.search(r"\w", prefix) else prefix for prefix in prefixes
        ]
        public = self._public_words(bare)
        for parts in ([*hosts, public], [*hosts, bare], [*prefixes, public]):
            neutral = "/".join(parts)
            if neutral != name and self._priced_alike(name, neutral):
                return self._noted(neutral, name)
        return name

    def _priced_alike(self, model: str, neutral: str) -> bool:
        """Whether both names have the same list prices, at each provider that served the model."""
        requests = self._whole.requests
        rows = requests[requests.model == model].fillna({"provider": ""})
        for row in rows.drop_duplicates("provider").to_dict("records"):
            prices_of = partial(
                list_prices,
                provider=row["provider"],
                times=pd.DatetimeIndex([row["time"]]),
                prompts=pd.Series([0.0]),
                explicit_cache=False,
                settings=self._whole.settings,
            )
            if not pd.DataFrame(prices_of(model)).equals(pd.DataFrame(prices_of(neutral))):
                return False
        return True

    def source(self, name: str) -> str:
        if name in AGENTS or name == "several":
            return name
        return self._noted(self._numbered("agent", name), name)

    def version(self, name: str) -> str:
        """A user's own build becomes such as `2.1.5-build-a`.

        It keeps its number, since known bugs go by that.
        """
        if re.fullmatch(VERSION, name) or any(name in agent.relatives for agent in AGENTS.values()):
            return name
        neutral = self._numbered("build", name).translate(AS_LETTERS)
        if re.match(VERSION, name):
            number = ".".join(map(str, version_number(name)))
            neutral = f"{number}-{neutral}"
        return self._noted(neutral, name)

    def change(self, text: str) -> str:
        """The readers word a change in a few known ways. A usage table can hold any text."""
        is_our_wording = any(re.fullmatch(wording, text) for wording in OUR_CHANGES)
        is_request_setting = any(text in settings.split() for settings in ORDER.values())
        if is_our_wording or is_request_setting:
            return text
        if re.match("tools: [-+~]", text):  # such as "tools: +added, -removed"
            changes = text.removeprefix("tools: ").split(", ")
            neutral = [re.sub("[^-+~].*", lambda name: self.tool(name[0]), one) for one in changes]
            return "tools: " + ", ".join(neutral)
        models = text.split(" -> ")
        if len(models) > 1 and set(models) <= set(self._whole.requests.model):
            return " -> ".join(map(self.model, models))
        return self._noted(self._numbered("change", text), text)

    def frame(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The frame with its numbers, and only the text that may be shared."""
        allowed = (*OUR_WORDS, *NEVER_SHOWN, *BLANKED, *self.columns)
        texts = [name for name, kind in rows.dtypes.items() if kind.kind == "O"]
        rows = rows.drop(columns=[name for name in texts if name not in allowed])
        for name in rows.columns.intersection(list(BLANKED)):
            rows[name] = pd.Series(index=rows.index, dtype="str")
        for name in rows.columns.intersection(list(self.columns)):
            neutral = {own: own and self.columns[name](own) for own in rows[name].dropna().unique()}
            rows[name] = rows[name].map(neutral).astype("str")
        return rows

    def item(self, kind: str, name: str) -> str:
        """Of something that a chat starts with. A server has the number that its tools have."""
        if kind == "tool":
            return self.tool(name)
        if kind == "agent":
            return self._if_listed("subagent", name)
        if kind == "skill" and ":" in name:  # a plugin's, which no setting switches off
            return self._noted(f"plugin:{self._numbered(kind, name)}", name)
        if kind == "skill" and name != SKILL_LISTING:
            return self._if_listed(kind, name)
        if name in (SYSTEM_PROMPT, INSTRUCTIONS, SKILL_LISTING):
            return name
        return self._noted(self._numbered(kind, name), name)

    def table(self, account: Account, name: str) -> pd.DataFrame:
        """One of the account's frames, as it may be shared."""
        own = getattr(account, name)
        rows = self.frame(own)
        if name in ITEMS:
            neutral = map(cache(self.item), own.kind, own.name)
            rows["name"] = pd.Series(list(neutral), index=own.index, dtype="str")
        if name == "offered":
            rows["scope"] = own.scope.where(own.scope.isin(SCOPES))
        return rows

    def cell(self, column: str, value: Any) -> Any:
        """One value of a column, as `where` was given it."""
        if isinstance(value, str) and column in self.columns:
            return self.columns[column](value)
        return value

    def settings(self, own: Settings) -> Settings:
        """Settings that name models and tools must still find them."""
        models = {model.lower(): model for model in self._whole.requests.model.unique()}
        prices: dict[str, Any] = {}
        for name, price in own.prices.items():
            model = models.get(public_name(name).lower())
            neutral = self.model(model) if model else self._numbered("model", name)
            prices.setdefault(neutral, price)
        return replace(
            own,
            prices=prices,
            look_tools=self._tools_that_fit(own.look_tools),
            write_tools=self._tools_that_fit(own.write_tools),
        )

    def _tools_that_fit(self, patterns: Sequence[str]) -> tuple[str, ...]:
        tools = self._whole.tool_calls.tool.dropna().unique()
        return tuple(
            bare_tool(self.tool(tool))
            for tool in tools
            if any(fnmatch(bare_tool(tool), pattern.lower()) for pattern in patterns)
        )


@dataclass(frozen=True, repr=False, eq=False)
class Shared(Answer):
    """An answer that may be shared. Only `real_names` is for the user's own screen alone."""

    titles: bool = False
    real_names: dict[str, str] = field(default_factory=dict)
    # Made under the real names, which tell where each request went.
    own_bill_checks: list[BillCheck] = field(default_factory=list)

    @cached_property
    def bill_checks(self) -> list[BillCheck]:
        return self.own_bill_checks

    @cached_property
    def advice(self) -> dict[str, Advice]:
        return {
            replay.source: _SharedAdvice(replay, self.plan, self.real_names)
            for replay in self.replays
        }


class _SharedAdvice(Advice):
    """Advice that looks in the agent's settings file under the real names.

    It passes on none of the file's keys, since a key can hold a path or an account's number.
    """

    def __init__(self, replay: Replay, plan: Plan, real_names: dict[str, str]) -> None:
        super().__init__(replay, plan)
        self._real_names = real_names

    @cached_property
    def _own(self) -> Advice:
        own = Advice(self.replay, self.plan)
        model = self.in_use.model
        provider = self.in_use.provider
        own.in_use = self.in_use._replace(
            model=self._real_names.get(model, model),
            provider=self._real_names.get(provider, provider),
        )
        return own

    def set_value(self, remedy: str) -> int | None:
        return self._own.set_value(remedy)

    def overridden_by(self, step: Step) -> list[str]:
        """Our own patterns, in place of the keys that fit them."""
        keys = self._own.overridden_by(step)
        patterns = self.setting(step.action).overridden_by
        return [pattern for pattern in patterns if any(fnmatch(key, pattern) for key in keys)]


def _fields(account: Account) -> dict[str, Any]:
    return {own.name: getattr(account, own.name) for own in fields(Account) if own.init}


def _neutral_fields(account: Account, names: Names, settings: Settings) -> dict[str, Any]:
    values = _fields(account)
    values["app_prices"] = {
        (setup, names.provider(provider), names.model(public_name(model))): price
        for (setup, provider, model), price in account.app_prices.items()
    }
    chosen = ("seq", tuple(account.requests.seq))  # in place of a column that may be private
    values["_where"] = tuple(
        (column, tuple(names.cell(column, value) for value in wanted))
        if column in NAMEABLE
        else chosen
        for column, wanted in account._where
    )
    for name in FRAMES:
        if name != "files":  # they are only counted
            values[name] = names.table(account, name)
    values["source"] = names.source(account.source)
    values["export"] = None
    values["settings"] = settings
    values["real_names"] = names.real
    return values


def shared(account: Account, titles: bool = False) -> Shared:
    """The account with only public names in it. `titles` keeps the history's own names."""
    if isinstance(account, Shared) and (titles or not account.titles):
        return account
    answer = Answer.of(account)
    whole = answer.whole()
    fields_of: Callable[[Account], dict[str, Any]] = _fields
    if not titles:
        names = Names(whole)
        fields_of = partial(_neutral_fields, names=names, settings=names.settings(answer.settings))
    # The whole history goes first, so that narrowing it changes no neutral name.
    shared_whole = None if whole is answer else Shared(**fields_of(whole), titles=titles)
    values = fields_of(answer)
    values["_whole"] = shared_whole
    return Shared(**values, titles=titles, own_bill_checks=answer.bill_checks)
