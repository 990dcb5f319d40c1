"""Each setting's one name and one default, and the acb.toml file that overrides them."""

import math
import re
from dataclasses import dataclass, field, fields, replace
from datetime import date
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
    """The hand-off thresholds, and the rest. docs/settings.md explains each."""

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
        *("read*", "list*", "*search*", "find*", "grep*", "glob", "ls", "look", "view*"),
        *("*fetch*", "visit_web", "file_info", "file_exists", "get_page_info"),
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
        if self.since and self.until and period(self)[0] >= period(self)[1]:
            raise problem(
                "since ({since}) is after until ({until}).", since=self.since, until=self.until
            )

    def __repr__(self) -> str:
        return (
            f"Settings({', '.join(f'{name}={value!r}' for name, value in self.changed().items())})"
        )

    def tweak(self, **changes: Any) -> Self:
        """A copy with other values, each checked. A date may be a month, a time, or "5h", "7d" or
        "2w" ago."""
        lang = str(changes.get("lang")).strip().lower()  # of an error in the other changes
        with errors_in(lang if lang in LANGUAGES else self.lang):
            values = {name: _checked(name, value) for name, value in changes.items()}
            # "7d" is saved as it was typed, so that it moves with the calendar.
            moving = {name: changes[name] for name in DATES if moves(changes.get(name))}
            return replace(
                self, **values, _tweaks=self._tweaks | msgspec.to_builtins(values) | moving
            )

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
        """The error, with how to override those of these settings that come from acb.toml, since
        they are unseen."""
        saved = {
            name: self._read[name]
            for name in names
            if name in self._read and name not in self._changed_here()
        }
        values = ", ".join(f"{name} = {value}" for name, value in saved.items())
        override = ", ".join(f"{name}=None" for name in saved)
        file = Path(self._file).name
        return (
            problem(
                "{error} {file} has {values}. Change it there, or override it: write {override} "
                "inside Notebook( in a notebook's settings cell, or call acb.load({override}).",
                error=error,
                file=file,
                values=values,
                override=override,
            )
            if saved
            else error
        )

    def reread(self, *names: str) -> Self:
        """A copy with these settings as acb.toml has them now, unless they were changed here."""
        saved, ours = read_settings(), self._changed_here()
        if self._file not in ("", saved._file):
            return self
        fresh = [name for name in names if name not in ours]
        read = {name: value for name, value in self._read.items() if name not in fresh}
        read |= saved.pick(*(name for name in fresh if name in saved._read))
        return replace(self, **{name: getattr(saved, name) for name in fresh}, _read=read)

    def _changed_here(self) -> dict[str, Any]:
        """The tweaks, and the values that came by the constructor or by `dataclasses.replace`."""
        before = Settings().pick(*TYPES) | self._read
        return {
            name: value for name, value in self.pick(*TYPES).items() if value != before[name]
        } | self._tweaks

    def save(self, path: str | Path | None = None) -> Path:
        """Write what was changed here to acb.toml, print what that was, and return the file.

        The file's other settings and its comments stay. Another file than the one that was read
        also gets what that one held.
        """
        files = [Path(path).expanduser()] if path else settings_files()
        changes, before = self._changed_here(), self._read
        if str(files[-1].resolve()) != self._file:
            changes, before = self._read | changes, {}
        with errors_in(self.lang):
            stored = _stored([file for file in files if file.exists()])
            if changes.get("prices") is not None:
                changes["prices"] = _merged_prices(
                    stored.get("prices", {}), before.get("prices", {}), changes["prices"]
                )
            new = {name: value for name, value in changes.items() if value != stored.get(name)}
            try:
                Settings().tweak(
                    **{name: value for name, value in (stored | new).items() if value is not None}
                )
            except InputError as error:
                raise problem(
                    "Nothing was saved, since it does not fit what {file} holds: {error}",
                    file=files[-1].name,
                    error=error,
                ) from None
            settings_file.write(files, new)
        said = [
            say("{name} is back at its default", self.lang, name=name)
            if value is None
            else settings_file.line(name, value)
            for name, value in new.items()
        ]
        outcome = "saved" if new else "unchanged" if changes else "nothing"
        print(say(f"settings.{outcome}", self.lang, file=files[-1], changes=", ".join(said)))
        return files[-1]


TYPES = {
    setting.name: setting.type for setting in fields(Settings) if not setting.name.startswith("_")
}
DEFAULTS = vars(Settings())


def _stored(files: list[Path]) -> dict[str, Any]:
    """TOML does no arithmetic, so there `since = 2026` can only be the year."""
    values = settings_file.read(files)
    return values | {name: str(values[name]) for name in DATES if isinstance(values.get(name), int)}


def _merged_prices(
    stored: dict[str, Any], before: dict[str, Any], now: dict[str, Any]
) -> dict[str, Any]:
    """The file's prices, but for the models that were added, changed or taken out here."""
    kept = {model: price for model, price in stored.items() if model in now or model not in before}
    return kept | {model: price for model, price in now.items() if price != before.get(model)}


def _checked(name: str, value: Any) -> Any:
    if name not in TYPES:
        from difflib import get_close_matches

        close = get_close_matches(name, TYPES, n=1)
        raise problem(
            "No setting is called {name!r}. Did you mean {close}?"
            if close
            else "No setting is called {name!r}.",
            name=name,
            close="".join(close),
        )
    if isinstance(value, str):
        value = value.strip().upper() if name == "currency" else value.strip().lower()
    for model, price in value.items() if name == "prices" and isinstance(value, dict) else ():
        while isinstance(price, dict) and (
            inner := [key for key in price if isinstance(price[key], dict)]
        ):
            model, price = (
                f"{model}.{inner[0]}",
                price[inner[0]],
            )  # TOML reads [prices.gpt-5.5] as two levels
        if model not in value:
            raise problem(
                'A model\'s name with a dot in it needs quotes: write [prices."{name}"].',
                name=model,
            )
    # Python takes 2026-12 for 2014, and both Python and TOML take 2026.10 for 2026.1.
    if (
        name in DATES
        and isinstance(value, int | float)
        and re.fullmatch(r"\d{4}(\.1)?", str(value))
    ):
        raise problem(
            "{name} was read as the number {value}. Put the date in quotes, as in {name} = "
            '"2026-10".',
            name=name,
            value=value,
        )
    try:
        if name in DATES and value is not None:
            return moment(str(value), last=name == "until")
        return msgspec.convert(
            value.item() if hasattr(value, "item") else value, TYPES[name], strict=False
        )
    except ValueError:
        kind = (
            "date" if name in DATES else name if name in ("lang", "currency", "prices") else "value"
        )
        default = DEFAULTS[name]
        example = msgspec.json.encode(
            default[:2] if isinstance(default, tuple) else 60 if default is None else default
        )
        parts = ", ".join(Price.__struct_fields__[:-1])
        raise problem(
            f"setting_{kind}", name=name, value=value, example=example.decode(), parts=parts
        ) from None


def read_settings(path: str | Path | None = None) -> Settings:
    """The settings in `path`, else those in acb.toml if there is one."""
    wanted = [Path(path).expanduser()] if path else settings_files()
    files = [file for file in wanted if path or file.exists()]
    values = _stored(files)
    try:
        settings = Settings().tweak(**values)
    except InputError as error:
        with errors_in(error.lang):
            raise problem("{file}: {error}", file=settings_file.names(files), error=error) from None
    return replace(
        settings, _file=str(wanted[-1].resolve()), _read=settings.pick(*values), _tweaks={}
    )
