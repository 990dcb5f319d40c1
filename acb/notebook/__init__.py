"""The one object that a notebook's cells talk to. Their reasoning is in the cells themselves."""

import json
import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acb.account import Account
from acb.answer import Answer
from acb.answer.sharing import shared
from acb.diagnosis.frame import diagnosed
from acb.notebook import display, dropped, own_figures
from acb.notebook.display import is_missing, sentence
from acb.places import SAMPLE
from acb.present.export.figure_files import save_with_caption
from acb.present.plots.fonts import fonts, for_drawing
from acb.present.text.claims import Findings, rule_sentence
from acb.present.text.clauses import conversation_label
from acb.present.text.did_it_work import fix_sentence, fix_table
from acb.present.text.health import Sentence
from acb.present.text.markup import as_html
from acb.present.text.money import conversation_reason
from acb.present.text.notes import file_notes
from acb.present.text.steps import best_step_blocks
from acb.present.text.terminal import as_text
from acb.readers import load
from acb.settings import Settings, read_settings
from acb.skills import errors_in
from acb.words import has_sentence, money, plain, problem

__all__ = ["Notebook", "saved_settings"]
NAMED = 8  # files that a sentence names


def saved_settings(lang: str | None = None) -> Settings:
    """What acb.toml holds. `lang` is the language for a mistake in it."""
    watch_cells(lang)
    with errors_in(lang) if lang else nullcontext():
        return read_settings()


class Notebook:
    """Loads the history as `account`, shows what is in use, and then speaks in the user's language.

    `path` is as for `acb.load`. Each setting that differs from acb.toml counts as changed here, and
    so is saved by `account.settings.save()`. `lang` is not: it belongs to this notebook, and its
    copy in another language has its own.
    """

    def __init__(self, path: str | Path | None = None, **settings: Any) -> None:
        saved = read_settings()
        changes = {
            name: value for name, value in settings.items() if value != getattr(saved, name, ...)
        }
        chosen = speaking(saved.tweak(**changes))
        watch_cells(chosen.lang)
        plt.style.use({**own_figures.LOOK, "font.family": fonts()})
        self.account = load(path, settings=chosen)
        self._own_figures: dict[str, float] = {}
        self._said: dict[str, str] = {}
        notes = (
            [
                self.account.say(
                    "These are not your numbers. To see your own, press the upload button (the "
                    "arrow above the file list), choose your backup or a zip of your logs, and "
                    "run the notebook again."
                )
            ]
            if self.account.path == SAMPLE
            else file_notes(self.account, private=True)
        )
        display.display(
            sentence(repr(self.account)), *(sentence(note, quiet=True) for note in notes)
        )
        self.show(self._settings_table([*dict.fromkeys([*settings, *chosen.changed()])], saved))

    def _settings_table(self, names: list[str], saved: Settings) -> pd.DataFrame:
        settings, rows = self.account.settings, []
        for name, value in settings.pick(*names).items():
            origin = (
                "cell"
                if value != saved.pick(name)[name]
                else "file"
                if saved.is_set(name)
                else "default"
            )
            as_typed = json.dumps(
                list(value) if isinstance(value, dict) else value, ensure_ascii=False
            )
            rows.append(
                (
                    name,
                    f"{name} = {as_typed if isinstance(value, str | dict | tuple) else value}",
                    origin,
                )
            )
        return pd.DataFrame(rows, columns=["setting", "in_use", "origin"])

    def show(self, result: Any, *, names: bool = False) -> None:
        """A frame, findings, a plot or a text. One with nothing in it shows nothing: `say` then
        explains why.

        `names` adds each column's name in the code.
        """
        if type(result) in (
            pd.DataFrame,
            pd.Series,
        ):  # a comparison is a frame with a display of its own
            shown: list[Any] = (
                [] if result.empty else [display.table(result, self.account, names=names)]
            )
        elif isinstance(result, Findings):
            shown = display.findings(result, self.account)
        elif isinstance(result, Axes):
            plt.close(
                figure := result.get_figure(root=True)
            )  # or it would come again at the end of the cell
            shown = (
                [figure] if result.axison else []
            )  # one without axes only says that data is lacking
        elif hasattr(result, "blocks"):
            shown = [display.Shown(as_html(result.blocks), repr(result))]
        elif hasattr(result, "_repr_html_") or hasattr(result, "_ipython_display_"):
            shown = [result]
        elif isinstance(result, Sentence):
            shown = [sentence(result)]
        elif type(result) is list:
            shown = [display.verbatim("\n".join(map(str, result)))] if result else []
        else:
            shown = [display.verbatim(str(result))] if result is not None and str(result) else []
        display.display(*shown)

    def show_rule(self) -> None:
        """When a published claim holds, under the settings in use."""
        display.display(sentence(rule_sentence(self.account), quiet=True))

    def show_fix(self, account: Account) -> None:
        """Before and after the setting `fix_date`, and whether the fix worked."""
        account = Answer.of(account.tweak(lang=self.account.settings.lang))
        header, *rows = fix_table(account) or [[]]
        self.show(pd.DataFrame(rows, columns=header))
        display.display(sentence(fix_sentence(account), quiet=not rows))

    def explain(self, number: int) -> Account:
        """Say why this main conversation cost what it did, and return the account of it and its
        subagents."""
        account = Answer.of(self.account)
        label, reason = (
            conversation_label(account, number, private=True),
            conversation_reason(account, number),
        )
        self.say("money.reason", label=plain(label), reason=plain(reason))
        return self.account.where(
            conversation=set(diagnosed(account).query("session == @number").number)
        )

    def show_first_step(self) -> None:
        """The change that saves most, and how to make it."""
        blocks = best_step_blocks(Answer.of(self.account), private=True)
        self.show(display.Shown(as_html(blocks), as_text(blocks)))

    def say(self, key: str, /, **given: Any) -> None:
        """The sentence `key` of acb/words/notebook_sentences.toml, or one of your own, with these
        values in it.

        If a value is missing, or the count `n` is 0, it says what the history lacks. A name ending
        in `cost` is money.
        """
        # A column of one row stands for its value, and one of no rows for a missing value.
        values = {
            name: next(iter(v), None) if isinstance(v, pd.Series) else v
            for name, v in given.items()
        }
        lacking = any(map(is_missing, values.values())) or values.get("n") == 0
        if lacking:
            keys = [f"nb_{key}_lacks", f"nb_{key.partition('.')[0]}.lacks", "nb_any.lacks"]
        else:
            keys = [f"nb_{key}_sample"] * self.account.simulated + [f"nb_{key}"]
            currency = self.account.settings.currency
            values |= {
                name: money(value, currency)
                for name, value in values.items()
                if name.endswith("cost")
            }
        known = next(filter(has_sentence, keys), None)
        text = self.account.say(known, **values) if known else key.format(**values)
        self._said[key] = text
        display.display(sentence(text, quiet=lacking))

    def decorate(self, ax: Axes, key: str, *, n: int, simulated: bool = False) -> None:
        """Give a figure the title, labels and legend that it lacks, and its count. An empty one is
        not shown."""
        account = for_drawing(self.account)
        title, x, y, unit, *legend = account.say(f"nb_{key}").split("|")
        count = account.say(
            "{label}; n = {n:,} ({unit})",
            label=account.say("simulated" if simulated else account.evidence),
            n=n,
            unit=unit,
        )
        own_figures.decorate(ax, title, x, y, count, legend)

    def agrees(self, findings: Findings, **mine: float | None) -> None:
        """Compare the figures worked out in the cells with acb's own, by the findings' names."""
        known = {
            name: float(value)
            for name, value in mine.items()
            if value is not None and not is_missing(value)
        }
        self._own_figures = {
            name: value
            for name, value in known.items()
            if not math.isclose(value, findings.table.value[name], abs_tol=1e-9)
        }
        differing = display.own_figures(self._own_figures, findings, self.account)
        self.say("any.differs" if differing else "any.agrees", n=len(known), figures=differing)

    def export(self, drawing: Axes | Figure, path: str | Path, *about: Findings | str) -> None:
        """Save a figure as it is now, its numbers, and a caption to paste into an issue. `path`
        needs no suffix.

        The caption gives `about`: findings, the key of a sentence that was said above, or your own
        words.
        """
        path = own_figures.in_language(path, self.account.settings.lang)
        if (ax := own_figures.first_with_data(drawing)) is None:
            return self.say("any.exported_lacks")
        text = own_figures.caption(ax, shared(self.account), about, self._said, self._own_figures)
        files = save_with_caption(ax, path, text)
        self.say("any.exported", folder=files[0].parent, names=_listed(files))
        return self.show(text)

    def dumps(self, place: str | Path | None = None) -> pd.DataFrame:
        """The UI dumps in `place` or the drop folders, else the sample's, largest first.

        By `screen`: `file`, `bytes`, `xml` (blank for page text) and `simulated`.
        """
        found = self._dropped("dumps", place)
        if place is not None and not found:
            raise problem(
                "No UI dumps in {place}. They are .xml, .txt or .json files from uiautomator, "
                "Appium or Operit's page tool.",
                place=Path(place).expanduser().absolute(),
            )
        return dropped.dump_table(found)

    def prompts(self, place: str | Path | None = None) -> dict[str, str]:
        """The text of each prompt and character card in `place` or the drop folders, by name."""
        return dropped.by_name(self._dropped("prompts", place))

    def bodies(
        self, place: str | Path | None = None, order: Sequence[str] = ()
    ) -> dict[Path, list[Path]]:
        """The files of request bodies in `place` or the drop folders, by folder, in the order that
        they were sent in.

        That is told from what they hold. To choose it yourself, give the files' names as `order`.
        """
        return dropped.in_order(self._dropped("bodies", place), order)

    def _dropped(self, kind: str, place: str | Path | None) -> dict[Path, Any]:
        """Each file of this kind, read. It says how many there are, and what was left out."""
        files, lang = self.account.files, self.account.settings.lang
        found, errors, unknown = dropped.read(
            kind, place, history=set(map(Path, files.path[files.source.notna()]))
        )
        notes = [self.account.say("Left out: {why}", why=error.messages[lang]) for error in errors]
        notes += [
            self.account.say(
                "Not read, since we do not know their kind: {names}. To read one all the same, "
                'put its path in `nb.{kind}("…")`.',
                names=_listed(unknown),
                kind=kind,
            )
        ] * bool(unknown)
        display.display(*(sentence(note, quiet=True) for note in notes))
        self.say(f"any.{kind}", n=len(found))
        return found


def _listed(files: list[Path]) -> str:
    return ", ".join(file.name for file in files[:NAMED]) + ", …" * (len(files) > NAMED)


def speaking(settings: Settings) -> Settings:
    """These settings, with a language that `save` speaks but does not write."""
    others = {name: value for name, value in settings._tweaks.items() if name != "lang"}
    return replace(settings, _read=settings._read | settings.pick("lang"), _tweaks=others)


def watch_cells(lang: str | None) -> None:
    """IPython comes with the `lab` extra, and `acb notebooks` must do without it."""
    from acb.notebook import kernel

    kernel.watch_cells(lang)
