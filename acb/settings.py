"""Each setting's one name and one default, and the acb.toml file that overrides them."""

import math
import re
from dataclasses import dataclass, field, fields, replace
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, Self

import msgspec

from acb import settings_file
from acb.period import moment, moves, period
from acb.places import settings_files
from acb.skills import LANGUAGES, InputError, Thresholds, errors_in
from acb.words import problem, say

Currency = Literal["USD", "CNY"]
SHARES = ("cached_price_ratio", "big_loss", "fixable_share", "tolerance", "ratio_tolerance")
LARGEST = 10**12
DATES = ("since", "until", "fix_date")


class Price(
    msgspec.Struct,
    frozen=True,
    forbid_unknown_fields=True,
    omit_defaults=True,
    repr_omit_defaults=True,
):
    """Per million tokens, except `per_request`. A part left out keeps its list price."""

    input: float | None = None
    cached: float | None = None
    cache_write: float | None = None
    cache_write_1h: float | None = None
    output: float | None = None
    per_request: float | None = None
    currency: Currency = "USD"

    def __post_init__(self) -> None:
        if any(not 0 <= (price or 0) < math.inf for price in msgspec.structs.astuple(self)[:-1]):
            raise ValueError("a price must be a number from 0 up")


@dataclass(frozen=True, repr=False)
class Settings(Thresholds):
    """Every setting, the hand-off thresholds included. docs/settings.md explains each.

    An account has its own as `account.settings`, and `account.tweak` changes them.

    Examples
    --------
    >>> acb.Settings().tweak(long_requests=50, currency="cny")
    Settings(currency='CNY', long_requests=50)
    """

    lang: Literal["en", "zh"] = "en"
    since: date | None = None
    until: date | None = None
    fix_date: date | None = None
    currency: Currency = "USD"
    cny_per_usd: float = 7.0
    prices: dict[str, Price] = field(default_factory=dict)
    cached_price_ratio: float = 0.1
    rounding_tokens: int = 128
    big_loss: float = 0.1
    fixable_share: float = 0.1
    cache_lifetime_minutes: float | None = None
    short_requests: int = 5
    long_requests: int = 30
    tolerance: float = 0.05
    ratio_tolerance: float = 0.25
    min_count: int = 5
    min_conversations: int = 3
    early_summary_tokens: int = 25_000
    loop_requests: int = 3
    think_replies: int = 9
    block_tokens: int = 64
    cache_replies: bool = False
    summary_tokens: int = 2_000
    look_tools: tuple[str, ...] = (
        "read*",
        "list*",
        "*search*",
        "find*",
        "grep*",
        "glob",
        "ls",
        "look",
        "view*",
        "*fetch*",
        "visit_web",
        "file_info",
        "file_exists",
        "get_page_info",
        "get_anchors",
    )
    write_tools: tuple[str, ...] = (
        "write*",
        "edit*",
        "multiedit",
        "notebookedit",
        "apply_*",
        "append*",
        "create_file",
    )
    summary_requests_apart: int = 60
    handoff_turns_apart: int = 8
    by_hand_saving_usd: float = 0.1
    # Where the values came from: the file that was read, what it held, and each tweak since (None
    # for a reset).
    _file: str = field(default="", compare=False, kw_only=True)
    _read: dict[str, Any] = field(default_factory=dict, compare=False, kw_only=True)
    _tweaks: dict[str, Any] = field(default_factory=dict, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not 0 <= value <= LARGEST:
                raise problem(
                    "{name} is a number from 0 up to a trillion, not {value}.",
                    name=name,
                    value=value,
                )
            if name in SHARES and value > 1:
                raise problem(
                    "{name} is a share from 0 to 1, such as 0.1, not {value}.",
                    name=name,
                    value=value,
                )
            if name in ("cny_per_usd", "block_tokens", "think_replies") and not value:
                raise problem("{name} must be above 0.", name=name)
        if self.short_requests >= self.long_requests:
            raise problem(
                "short_requests ({short}) must be below long_requests ({long}).",
                short=self.short_requests,
                long=self.long_requests,
            )
        start, end = period(self.since, self.until)
        if self.since and self.until and start >= end:
            raise problem(
                "since ({since}) is after until ({until}).", since=self.since, until=self.until
            )

    def __repr__(self) -> str:
        changed = ", ".join(f"{name}={value!r}" for name, value in self.changed().items())
        return f"Settings({changed})"

    def tweak(self, **changes: Any) -> Self:
        """A copy with other values, each checked.

        A date may also be a month, a time, or "5h", "7d" or "2w" ago.
        """
        lang = str(changes.get("lang")).strip().lower()  # of an error in the other changes
        with errors_in(lang if lang in LANGUAGES else self.lang):
            values = {name: _checked(name, value) for name, value in changes.items()}
            # "7d" is saved as it was typed, so that it moves with the calendar.
            moving = {name: changes[name] for name in DATES if moves(changes.get(name))}
            tweaks = self._tweaks | msgspec.to_builtins(values) | moving
            return replace(self, **values, _tweaks=tweaks)

    def reset(self, *names: str) -> Self:
        """A copy with these settings at their defaults. `save` then takes them out of acb.toml."""
        copy = self.tweak(**{name: DEFAULTS.get(name) for name in names})
        return replace(copy, _tweaks=copy._tweaks | dict.fromkeys(names))

    def pick(self, *names: str) -> dict[str, Any]:
        """These settings as plain values."""
        return {name: msgspec.to_builtins(getattr(self, name)) for name in names}

    def changed(self) -> dict[str, Any]:
        """Whatever is not at its default."""
        return self.pick(*(name for name in TYPES if getattr(self, name) != DEFAULTS[name]))

    def is_set(self, name: str) -> bool:
        """Did the user give this setting, in acb.toml or by `tweak`, even at its default value?"""
        return (self._read | self._changed_here()).get(name) is not None

    def blaming_the_file(self, error: InputError, *names: str) -> InputError:
        """The error, with how to override those of these settings that lie unseen in acb.toml."""
        changed = self._changed_here()
        saved = [name for name in names if name in self._read and name not in changed]
        if not saved:
            return error
        return problem(
            "{error} {file} has {values}. Change it there, or override it: write {override} "
            "inside Notebook( in a notebook's settings cell, or call acb.load({override}).",
            error=error,
            file=Path(self._file).name,
            values=", ".join(f"{name} = {self._read[name]}" for name in saved),
            override=", ".join(f"{name}=None" for name in saved),
        )

    def reread(self, *names: str) -> Self:
        """A copy with these settings as acb.toml has them now, unless they were changed here."""
        saved = read_settings()
        if self._file not in ("", saved._file):
            return self
        fresh = [name for name in names if name not in self._changed_here()]
        read = {name: value for name, value in self._read.items() if name not in fresh}
        read |= saved.pick(*(name for name in fresh if name in saved._read))
        return replace(self, **{name: getattr(saved, name) for name in fresh}, _read=read)

    def _changed_here(self) -> dict[str, Any]:
        """The tweaks, and the values that came by the constructor or by `dataclasses.replace`."""
        before = Settings().pick(*TYPES) | self._read
        now = self.pick(*TYPES)
        return {name: value for name, value in now.items() if value != before[name]} | self._tweaks

    def save(self, path: str | Path | None = None) -> Path:
        """Write what was changed here to acb.toml, print what that was, and return the file.

        The file's other settings and its comments stay. Another file than the one that was read
        also gets what that one held.
        """
        files = [Path(path).expanduser()] if path else settings_files()
        is_own_file = str(files[-1].resolve()) == self._file
        changes = self._changed_here() if is_own_file else self._read | self._changed_here()
        with errors_in(self.lang):
            stored = _stored([file for file in files if file.exists()])
            if changes.get("prices") is not None:
                before = self._read.get("prices", {}) if is_own_file else {}
                in_file = stored.get("prices", {})
                changes["prices"] = _merged_prices(in_file, before, changes["prices"])
            new = {name: value for name, value in changes.items() if value != stored.get(name)}
            _check_together(stored | new, files[-1])
            settings_file.write(files, new)
        print(_what_was_saved(files[-1], changes, new, self.lang))
        return files[-1]


TYPES = {
    setting.name: setting.type for setting in fields(Settings) if not setting.name.startswith("_")
}
DEFAULTS = vars(Settings())


def _stored(files: list[Path]) -> dict[str, Any]:
    """TOML does no arithmetic, so there `since = 2026` can only be the year."""
    values = settings_file.read(files)
    return values | {name: str(values[name]) for name in DATES if isinstance(values.get(name), int)}


def _check_together(values: dict[str, Any], file: Path) -> None:
    try:
        Settings().tweak(**{name: value for name, value in values.items() if value is not None})
    except InputError as error:
        raise problem(
            "Nothing was saved, since it does not fit what {file} holds: {error}",
            file=file.name,
            error=error,
        ) from None


def _what_was_saved(file: Path, changes: dict[str, Any], new: dict[str, Any], lang: str) -> str:
    if not changes:
        return say(
            "Nothing to save: no setting was changed here, so {file} stays as it is.",
            lang,
            file=file,
        )
    if not new:
        return say(
            "Nothing to save: {file} already has every value that was changed here.",
            lang,
            file=file,
        )
    lines = [
        say("{name} is back at its default", lang, name=name)
        if value is None
        else settings_file.line(name, value)
        for name, value in new.items()
    ]
    return say("Saved to {file}: {changes}.", lang, file=file, changes=", ".join(lines))


def _merged_prices(
    stored: dict[str, Any], before: dict[str, Any], now: dict[str, Any]
) -> dict[str, Any]:
    """The file's prices, but for the models that were added, changed or taken out here."""
    kept = {model: price for model, price in stored.items() if model in now or model not in before}
    return kept | {model: price for model, price in now.items() if price != before.get(model)}


def _checked(name: str, value: Any) -> Any:
    """The value as the setting holds it, from however it was typed."""
    if name not in TYPES:
        if close := get_close_matches(name, TYPES, n=1):
            raise problem(
                "No setting is called {name!r}. Did you mean {close}?", name=name, close=close[0]
            )
        raise problem("No setting is called {name!r}.", name=name)
    if isinstance(value, str):
        value = value.strip().upper() if name == "currency" else value.strip().lower()
    if name in DATES and value is not None:
        return _checked_date(name, value)
    if name == "prices" and isinstance(value, dict):
        _check_model_names(value)
    try:
        builtin = value.item() if hasattr(value, "item") else value  # a number from pandas
        return msgspec.convert(builtin, TYPES[name], strict=False)
    except ValueError:
        raise _wrong_value(name, value) from None


def _checked_date(name: str, value: Any) -> date:
    # Python takes 2026-12 for 2014, and both Python and TOML take 2026.10 for 2026.1.
    if isinstance(value, int | float) and re.fullmatch(r"\d{4}(\.1)?", str(value)):
        raise problem(
            "{name} was read as the number {value}. Put the date in quotes, as in {name} = "
            '"2026-10".',
            name=name,
            value=value,
        )
    try:
        return moment(str(value), last=name == "until")
    except ValueError:
        raise problem(
            "{name} cannot be {value!r}: write a date as 2026-12-25 or 2026-12-25 14:30, a month "
            "as 2026-12, or 5h, 7d or 2w for hours, days or weeks ago.",
            name=name,
            value=value,
        ) from None


def _check_model_names(prices: dict[str, Any]) -> None:
    """TOML reads [prices.gpt-5.5] as two levels."""
    for model, price in prices.items():
        levels = [model]
        while isinstance(price, dict):
            inner = next((key for key in price if isinstance(price[key], dict)), None)
            if inner is None:
                break
            levels.append(inner)
            price = price[inner]
        if len(levels) > 1:
            raise problem(
                'A model\'s name with a dot in it needs quotes: write [prices."{name}"].',
                name=".".join(levels),
            )


def _wrong_value(name: str, value: Any) -> InputError:
    if name == "lang":
        return problem("{name} cannot be {value!r}: use en or zh.", name=name, value=value)
    if name == "currency":
        return problem("{name} cannot be {value!r}: use USD or CNY.", name=name, value=value)
    if name == "prices":
        return problem(
            "{name} cannot be {value!r}. Give each model numbers from 0 up for {parts}, and USD "
            "or CNY for currency.",
            name=name,
            value=value,
            parts=", ".join(Price.__struct_fields__[:-1]),
        )
    example = DEFAULTS[name]
    if example is None:
        example = 60
    elif isinstance(example, tuple):
        example = example[:2]
    return problem(
        "{name} cannot be {value!r}: give a value like {example}.",
        name=name,
        value=value,
        example=msgspec.json.encode(example).decode(),
    )


def read_settings(path: str | Path | None = None) -> Settings:
    """The settings in `path`, else those in acb.toml if there is one."""
    wanted = [Path(path).expanduser()] if path else settings_files()
    files = [file for file in wanted if path or file.exists()]
    values = _stored(files)
    try:
        settings = Settings().tweak(**values)
    except InputError as error:
        with errors_in(error.lang):
            raise settings_file.in_files(files, error) from None
    return replace(
        settings, _file=str(wanted[-1].resolve()), _read=settings.pick(*values), _tweaks={}
    )
