"""The one object that a notebook's cells talk to. Their reasoning is in the cells themselves."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acb.account import EVIDENCE, Account
from acb.answer import Answer
from acb.answer.sharing import shared
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.roles import is_exported
from acb.notebook import captions, display, dropped, own_figures
from acb.notebook.display import Shown, sentence, verbatim
from acb.notebook.frame_tables import findings_table, is_missing, table
from acb.places import SAMPLE
from acb.present.export.drawn_numbers import mark_evidence
from acb.present.export.figure_files import save_with_caption
from acb.present.plots.fonts import fonts, for_drawing
from acb.present.text.bill_gaps import bill_notes, bill_sentence
from acb.present.text.check import first_screen
from acb.present.text.claims import Findings, rule_sentence
from acb.present.text.clauses import conversation_label, sentences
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
from acb.words import CATALOGUE, money, phrase, plain, problem

__all__ = ["Notebook", "saved_settings"]
NAMED = 8  # files that a sentence names
LACKING = phrase("Nothing to work out here: a value is missing in this history.")
NO_CONVERSATION = phrase("Nothing to work out here: an export names no conversation.")
# An older copy has a key, such as "dip.case", where a sentence now stands.
OLD_KEY = re.compile(r"[a-z]+\.[a-z_]+")


def saved_settings(lang: str | None = None) -> Settings:
    """What acb.toml holds. `lang` is the language for a mistake in it."""
    _watch_cells(lang)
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
        _watch_cells(chosen.lang)
        plt.style.use({**own_figures.LOOK, "font.family": fonts()})
        self.account = load(path, settings=chosen)
        self.last_said = ""  # the latest sentence, for a caption
        self._own_figures: dict[str, float] = {}  # those in which the cells differ from acb
        self._said_to_be_old = False

        display.display(sentence(repr(self.account)))
        self._note_what_was_read()
        if self._is_export_alone:  # most cells below will have nothing to show
            blocks = first_screen(self.account)
            self.show(Shown(as_html(blocks), as_text(blocks)))
        in_use = dict.fromkeys([*settings, *chosen.changed()])
        self.show(_settings_table(list(in_use), self.account.settings, saved))

    @property
    def _is_export_alone(self) -> bool:
        return bool(is_exported(self.account.requests).all())

    def _note(self, text: str) -> None:
        display.display(sentence(text, quiet=True))

    def _note_what_was_read(self) -> None:
        if self.account.path == SAMPLE:
            self._note(
                self.account.say(
                    "These are not your numbers. To see your own, press the upload button (the "
                    "arrow above the file list), choose your backup or a zip of your logs, and "
                    "run the notebook again."
                )
            )
        else:
            for note in file_notes(self.account, private=True):
                self._note(note)

    def _note_old_copy(self) -> None:
        if not self._said_to_be_old:
            self._note(
                self.account.say(
                    "This notebook is from an earlier version, so its conclusions and its figures' "
                    "labels are left out. `acb lab --lang {lang}` brings the new one, and keeps "
                    "this copy with your edits.",
                    lang=self.account.settings.lang,
                )
            )
        self._said_to_be_old = True

    def show(self, result: Any, *, names: bool = False) -> None:
        """Show a frame, findings, a plot or a text. One with nothing in it shows nothing.

        `names` adds each column's name in the code.
        """
        display.display(*self._outputs(result, names))

    def _outputs(self, result: Any, names: bool) -> list[Any]:
        # Not isinstance: a comparison is a frame with a display of its own.
        if type(result) in (pd.DataFrame, pd.Series):
            return [] if result.empty else [table(result, self.account, names=names)]
        if isinstance(result, Findings):
            return findings_table(result, self.account)
        if isinstance(result, Axes):
            figure = result.get_figure(root=True)
            plt.close(figure)  # or it would come again at the end of the cell
            return [figure] if result.axison else []  # with no axes, it only says what is lacking
        if hasattr(result, "blocks"):
            return [Shown(as_html(result.blocks), repr(result))]
        if hasattr(result, "_repr_html_") or hasattr(result, "_ipython_display_"):
            return [result]
        if isinstance(result, Sentence):
            return [sentence(result)]
        if type(result) is list:
            result = "\n".join(map(str, result))
        return [] if result is None or not str(result) else [verbatim(str(result))]

    def say(self, english: str, /, *, otherwise: str = LACKING, **values: Any) -> None:
        """Say a sentence in the notebook's language, with these values in its braces.

        If a value is missing, or the count `n` is 0, say `otherwise`. `{n:row/rows}` picks a word
        by the number. A sentence that the catalogue does not know is said as it is written.
        """
        if values and OLD_KEY.fullmatch(english):
            self._note_old_copy()
            return
        values = {name: _single(value) for name, value in values.items()}
        is_lacking = any(map(is_missing, values.values())) or values.get("n") == 0
        if is_lacking and self._is_export_alone and otherwise.startswith(LACKING.partition(":")[0]):
            otherwise = NO_CONVERSATION  # and not, say, a price
        if is_lacking:
            self.last_said = self._translated(otherwise)
        elif values:
            self.last_said = self.account.say(english, **values)
        else:
            self.last_said = self._translated(english)
        display.display(sentence(self.last_said, quiet=is_lacking))

    def _translated(self, text: str) -> str:
        """With no values to put in, a brace is only a brace."""
        return (
            CATALOGUE.chinese.gettext(text) if text and self.account.settings.lang == "zh" else text
        )

    def money(self, amount: Any, currency: str | None = None) -> str | None:
        """An amount for `say`, by default in the chosen currency. A missing one stays missing."""
        amount = _single(amount)
        currency = currency or self.account.settings.currency
        return None if is_missing(amount) else money(amount, currency)

    def decorate(
        self,
        ax: Axes,
        count: str = "n = {n:,}",
        *,
        n: int,
        simulated: bool | None = None,
        money: bool = False,
    ) -> None:
        """Finish a figure: its language, its legend, and its count. An empty one is not shown.

        Heights of at most 1 are shown as per cent, unless they are `money`. `simulated` is for data
        that is not the notebook's history.
        """
        if not own_figures.has_data(ax):
            plt.close(ax.get_figure(root=True))
            return
        if OLD_KEY.fullmatch(count):
            count = "n = {n:,}"
        account = for_drawing(self.account)
        if simulated is None:
            simulated = account.simulated
        kind = "simulated" if simulated else "measured"
        mark_evidence(ax, kind)  # while the labels are still English
        if account.settings.lang == "zh":
            own_figures.in_chinese(ax)
        evidence = account.say(EVIDENCE[kind])
        line = account.say("{label}; {count}", label=evidence, count=account.say(count, n=n))
        own_figures.decorate(ax, line, account.settings.currency if money else None)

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
        if self._own_figures:
            self.say(
                "Your cells and acb differ. {figures}. If you changed a definition on purpose, "
                "that is as it should be: the table and the report keep acb's, and the exported "
                "caption gives both.",
                figures=captions.side_by_side(self._own_figures, findings, self.account),
            )
        else:
            self.say(
                "acb agrees with {n:the figure/all the figures} that you worked out above.",
                n=len(known),
                otherwise="The cells above gave no figure for this history, so there is nothing to "
                "check against acb.",
            )

    def show_rule(self) -> None:
        """When a published claim holds, under the settings in use."""
        self._note(rule_sentence(self.account))

    def show_fix(self, account: Account) -> None:
        """Before and after the setting `fix_date`, and whether the fix worked."""
        answer = Answer.of(account.tweak(lang=self.account.settings.lang))
        header, *rows = fix_table(answer) or [[]]
        self.show(pd.DataFrame(rows, columns=header))
        display.display(sentence(fix_sentence(answer), quiet=not rows))

    def explain(self, number: int) -> Account:
        """Say why this main conversation cost what it did. Gives it with its subagents."""
        answer = Answer.of(self.account)
        self.say(
            "Conversation {label}: {reason}",
            label=plain(conversation_label(answer, number, private=True)),
            reason=plain(conversation_reason(answer, number)),
        )
        rows = diagnosed(answer)
        return self.account.where(conversation=set(rows.query("session == @number").number))

    def show_bill_check(self) -> None:
        """Whether the history agrees with the provider's export, and what a gap can mean."""
        answer = Answer.of(self.account)
        for check in answer.bill_checks:
            display.display(sentence(bill_sentence(answer, check)))
            self._note(sentences(answer, *bill_notes(answer, check)))
        if not answer.bill_checks:
            self._note(answer.say("To compare them, it needs both a history and an export."))

    def show_first_step(self) -> None:
        """The change that saves most, and how to make it."""
        blocks = best_step_blocks(Answer.of(self.account), private=True)
        self.show(Shown(as_html(blocks), as_text(blocks)))

    def export(
        self,
        drawing: Axes | Figure,
        path: str | Path,
        *about: Findings | str,
        settings: Sequence[str] | None = None,
    ) -> None:
        """Save a figure as it is now, its numbers, and a caption to paste into an issue.

        `path` needs no suffix. The caption gives `about`, which are findings or sentences, and
        those of `settings` that were changed. By default these are the settings behind the
        findings, or all of them if there is a sentence.
        """
        ax = own_figures.first_with_data(drawing)
        if ax is None:
            self._note(
                self.account.say(
                    "Nothing was exported, since this history gave no figure. Any earlier export "
                    "is kept, and is not from this run."
                )
            )
            return
        parts = [part for part in about if not (isinstance(part, str) and OLD_KEY.fullmatch(part))]
        text = captions.caption(ax, shared(self.account), parts, self._own_figures, settings)
        files = save_with_caption(ax, captions.in_language(path, self.account.settings.lang), text)
        self.say(
            "Saved in `{folder}`: {names}. Paste this caption, and drag the PNG in after it:",
            folder=files[0].parent,
            names=_listed(files),
        )
        self.show(text)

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
        self.say(
            "Using {n:,} UI {n:dump/dumps} of your own.",
            n=len(found),
            otherwise="No UI dump that can be read is in `my_data/` or `my_notebooks/`, so these "
            "are the simulated sample screens.",
        )
        return dropped.dump_table(found)

    def prompts(self, place: str | Path | None = None) -> dict[str, str]:
        """The text of each prompt and character card in `place` or the drop folders, by name."""
        found = self._dropped("prompts", place)
        self.say(
            "Found {n:,} {n:prompt/prompts} of your own.",
            n=len(found),
            otherwise="No prompt of your own was found.",
        )
        return dropped.by_name(found)

    def bodies(
        self, place: str | Path | None = None, order: Sequence[str] = ()
    ) -> dict[Path, list[Path]]:
        """The files of request bodies in `place` or the drop folders, by folder, as they were sent.

        Their order is told from what they hold. To choose it yourself, give their names as `order`.
        """
        found = self._dropped("bodies", place)
        self.say(
            "Found {n:,} request {n:body/bodies} of your own.",
            n=len(found),
            otherwise="No request body of your own was found.",
        )
        return dropped.in_order(found, order)

    def _dropped(self, kind: str, place: str | Path | None) -> dict[Path, Any]:
        """Each file of this kind, read. It says what was left out."""
        found, errors, unknown = dropped.read(kind, place, self.account.files)
        for error in errors:
            why = error.messages[self.account.settings.lang]
            self._note(self.account.say("Left out: {why}", why=why))
        if unknown:
            self._note(
                self.account.say(
                    "Not read, since we do not know their kind: {names}. To read one all the same, "
                    'put its path in `nb.{kind}("…")`.',
                    names=_listed(unknown),
                    kind=kind,
                )
            )
        return found


def _single(value: Any) -> Any:
    """A column of one row stands for its value, and one of no rows for a missing value."""
    return next(iter(value), None) if isinstance(value, pd.Series) else value


def _listed(files: list[Path]) -> str:
    names = ", ".join(file.name for file in files[:NAMED])
    return f"{names}, …" if len(files) > NAMED else names


def _as_typed(value: Any) -> str:
    if isinstance(value, dict):
        value = list(value)  # of the prices, only the models' names
    is_quoted = isinstance(value, str | list | tuple)
    return json.dumps(value, ensure_ascii=False) if is_quoted else str(value)


def _settings_table(names: list[str], settings: Settings, saved: Settings) -> pd.DataFrame:
    rows = []
    for name, value in settings.pick(*names).items():
        if value != saved.pick(name)[name]:
            origin = "cell"
        else:
            origin = "file" if saved.is_set(name) else "default"
        rows.append((name, f"{name} = {_as_typed(value)}", origin))
    return pd.DataFrame(rows, columns=["setting", "in_use", "origin"])


def speaking(settings: Settings) -> Settings:
    """These settings, with a language that `save` speaks but does not write."""
    others = {name: value for name, value in settings._tweaks.items() if name != "lang"}
    return replace(settings, _read=settings._read | settings.pick("lang"), _tweaks=others)


def _watch_cells(lang: str | None) -> None:
    """IPython comes with the `lab` extra, and `acb notebooks` must do without it."""
    from acb.notebook.kernel import watch_cells

    watch_cells(lang)
