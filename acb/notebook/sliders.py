"""Sliders for the hand-off thresholds, with the verdict table and chart following them."""

import io
import unicodedata
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any

import ipywidgets
from IPython.display import display
from matplotlib.figure import Figure

from acb.account import Account
from acb.notebook import speaking
from acb.notebook.display import sentence
from acb.notebook.frame_tables import table
from acb.notebook.headings import SETTINGS
from acb.packing import TOOLPKG, write_skills
from acb.places import home
from acb.present.plots.chart import SIZE
from acb.present.plots.savings import TOP_WINDOWS, plot_handoff_scores
from acb.present.text.clauses import listed
from acb.replay.handoff import handoff_scores
from acb.settings import read_settings
from acb.skills import LADDERS, NAMES, SHARES, InputError, errors_in, number

SLIDERS = tuple(name for name in NAMES if name != "handoff_tokens")
IN_FIRST_COLUMN = SLIDERS.index("hit_rate_low")
# The least top of each slider, its step, and the column of `conversations` that it must reach past.
RANGES = {
    "window": (200_000, 1000, "window_tokens"),
    "messages": (500, 5, "messages"),
    "hit": (30, 1, None),
    "score": (9, 1, None),
    "share": (1, 0.01, None),
}
HEADROOM = 1.25  # of a slider, above the account's largest value
SHARE_DIGITS = 6  # a slider's steps add up to 0.30000000000000004


def _typed(name: str, text: str) -> float:
    """As SKILL.md would read it, but a share of 80 is 80%, since the box shows per cent."""
    text = unicodedata.normalize("NFKC", text).strip()  # a Chinese keyboard's commas and digits
    value = number(name, text)
    return value / 100 if name in SHARES and value >= 1 and not text.endswith("%") else value


def _as_text(name: str, value: float) -> str:
    return f"{100 * value:g}%" if name in SHARES else f"{value:,}"


def _in_force(account: Account) -> dict[str, float]:
    """The thresholds of the agent that has the most conversations."""
    agent = next(iter(account.conversations["source"].mode()), "")
    limits = account.settings.for_agent(agent)
    return {name: getattr(limits, name) for name in SLIDERS}


def _slider(name: str, account: Account) -> Any:
    top, step, column = RANGES["share" if name in SHARES else name.partition("_")[0]]
    value = _in_force(account)[name]
    largest = max(account.conversations[column].dropna(), default=0) if column else 0
    kind = ipywidgets.FloatSlider if name in SHARES else ipywidgets.IntSlider
    return kind(
        value,
        max=max(top, value, int(HEADROOM * largest)),
        step=step,
        description=account.say(SETTINGS[name]),
        tooltip=name,
        readout=False,  # it would read 150,000 as 150, so a box stands beside it
        continuous_update=False,
        style={"description_width": "14.5em"},
        layout={"width": "25em"},
    )


def _neighbours(name: str, shown: dict[str, float]) -> tuple[dict[str, float], dict[str, float]]:
    """The thresholds that must stay below this one, and those above."""
    ladder = next((ladder for ladder in LADDERS if name in ladder), (name,))
    rung = ladder.index(name)
    below = {low: shown[low] for low in ladder[:rung]}
    return below, {high: shown[high] for high in ladder[rung + 1 :]}


def _with_chosen(start: Account, chosen: dict[str, float]) -> Account:
    """Each value pushes its neighbours along. It starts afresh, so a push can be undone."""
    shown = _in_force(start)
    values: dict[str, float] = {}
    for name, value in chosen.items():
        below, above = _neighbours(name, shown | values)
        pushed_down = [low for low in below if below[low] > value]
        pushed_up = [high for high in above if above[high] < value]
        values |= dict.fromkeys([name, *pushed_down, *pushed_up], round(value, SHARE_DIGITS))
    # A ladder is checked as a whole, so a coding agent's defaults for its other rungs go along.
    rungs = [name for ladder in LADDERS if values.keys() & set(ladder) for name in ladder]
    differ = {name: shown[name] for name in rungs if shown[name] != getattr(start.settings, name)}
    return start.tweak(**differ | values)


class HandoffSliders:
    """`account` is the history under the sliders' present values."""

    def __init__(self, account: Account) -> None:
        # A save from these sliders comes after `account` was loaded, so the file is read anew.
        self.account = replace(account, settings=account.settings.reread(*SLIDERS))
        self._start = self.account
        self._chosen: dict[str, float] = {}  # by the user, the latest last
        self._saved: set[str] = set()
        self._refusal = ""
        self.sliders = {name: _slider(name, self.account) for name in SLIDERS}
        self._tops = {name: slider.max for name, slider in self.sliders.items()}
        self.boxes = {
            name: ipywidgets.Text(continuous_update=False, layout={"width": "6.4em"})
            for name in SLIDERS
        }
        self.buttons = {
            "save": self._button(account.say("Save to acb.toml"), self.save),
            "skills": self._button(account.say("Build the Skill zips"), self.write_skills),
        }
        self.table = ipywidgets.HTML().add_class("jp-RenderedHTMLCommon")
        self.status = ipywidgets.HTML()
        self.chart = ipywidgets.Image(layout={"width": "720px", "max_width": "100%"})
        for name, slider in self.sliders.items():
            slider.observe(partial(self._moved, name), "value")
            self.boxes[name].observe(partial(self._entered, name), "value")
        self._draw()

    def _button(self, label: str, action: Callable[[], object]) -> Any:
        def press(_: object) -> None:
            with redirect_stdout(io.StringIO()) as said:
                try:
                    action()
                except InputError as error:
                    print(error.messages[self.account.settings.lang])
            # The click itself enters what is in a box, so its refusal has not been read yet.
            self._tell(self._refusal, said.getvalue().strip())

        button = ipywidgets.Button(description=label, layout={"width": "auto"})
        button.on_click(press)
        return button

    def save(self) -> None:
        """Write the changed thresholds to acb.toml, and no setting that a cell only tries."""
        settings = self.account.settings
        shown = settings.pick(*(name for name in settings._changed_here() if name in SLIDERS))
        with errors_in(settings.lang):
            saved = read_settings()
        # A neighbour that was saved while it was pushed goes back in the file too.
        back = [name for name in SLIDERS if name in self._saved and name not in shown]
        saved = saved.tweak(lang=settings.lang, **shown, **settings.pick(*back))
        speaking(saved.reset(*(name for name in back if not settings.is_set(name)))).save()
        self._saved = set(shown)

    def write_skills(self) -> None:
        """Write the Skill zips with the thresholds as shown."""
        files = write_skills(home() / "skill_zips", self.account.settings)
        print(
            self.account.say(
                "Wrote {names} to {folder}, with the thresholds as shown. Download them, and "
                "import them in Operit.",
                folder=files[0].parent,
                names=", ".join([*(file.name for file in files), TOOLPKG]),
            )
        )

    def _moved(self, name: str, change: Any) -> None:
        """A slider stops at its neighbours."""
        if change.new == _in_force(self.account)[name]:
            return
        below, above = _neighbours(name, _in_force(self.account))
        value = max([change.new, *below.values()])
        self._set(name, min([value, *above.values()]))

    def _entered(self, name: str, change: Any) -> None:
        """A typed value is taken as it is, and pushes its neighbours along."""
        shown = _as_text(name, _in_force(self.account)[name])
        if change.new == shown:
            return
        try:
            self._set(name, _typed(name, change.new))
        except (ValueError, OverflowError):  # a refused setting is one too
            self._refusal = self.account.say(
                "{text!r} is no value for this threshold, so nothing changed. Type one like "
                "{example}.",
                text=change.new,
                example=shown,
            )
            self._tell(self._refusal)
            self.boxes[name].value = shown

    def _set(self, name: str, value: float) -> None:
        others = {other: self._chosen[other] for other in self._chosen if other != name}
        self.account = _with_chosen(self._start, others | {name: value})
        self._chosen = others | {name: value}
        self._refusal = ""
        self._tell(self._what_is_pushed())
        self._draw()

    def _what_is_pushed(self) -> str:
        wanted = _in_force(self._start) | self._chosen
        pushed = [
            self.account.say(SETTINGS[name])
            for name, value in _in_force(self.account).items()
            if round(value, SHARE_DIGITS) != round(wanted[name], SHARE_DIGITS)
        ]
        if not pushed:
            return ""
        return self.account.say(
            "Pushed along, to keep the thresholds in order: {names}. If your value was a slip, "
            "correct it, and {count:that goes/those go} back.",
            names=listed(self.account, (f"“{label}”" for label in pushed)),
            count=len(pushed),
        )

    def _tell(self, *said: str) -> None:
        self.status.value = "".join(sentence(text)._repr_html_() for text in said if text)

    def _draw(self) -> None:
        for name, value in _in_force(self.account).items():
            with self.sliders[name].hold_trait_notifications():
                self.sliders[name].max = max(self._tops[name], value)
                self.sliders[name].value = value
            self.boxes[name].value = _as_text(name, value)
        scores = handoff_scores(self.account).drop(columns="conversation_id").head(TOP_WINDOWS)
        self.table.value = table(scores, self.account)._repr_html_()
        figure = Figure(SIZE, layout="constrained")
        plot_handoff_scores(self.account, titles=True, ax=figure.subplots())
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=90)
        self.chart.value = image.getvalue()

    def _ipython_display_(self) -> None:
        rows = [ipywidgets.HBox([self.sliders[name], self.boxes[name]]) for name in SLIDERS]
        columns = [
            ipywidgets.VBox(rows[:IN_FIRST_COLUMN]),
            ipywidgets.VBox(rows[IN_FIRST_COLUMN:]),
        ]
        sliders = ipywidgets.Box(columns, layout={"flex_flow": "row wrap"})
        parts = [
            sliders,
            ipywidgets.HBox(list(self.buttons.values())),
            self.status,
            self.chart,
            self.table,
        ]
        bundle = ipywidgets.VBox(parts)._repr_mimebundle_()
        asleep = self.account.say("The sliders appear when this cell runs in JupyterLab.")
        display(bundle | {"text/plain": asleep}, raw=True)
