"""All that a program can rely on, one fact per line.

`python -m tests.release.surface`, with a release first on the path, prints that release's pin.
"""

import inspect
import json
import tempfile
from pathlib import Path
from string import Formatter
from unittest.mock import patch

import click
import matplotlib.pyplot as plt
import pandas as pd
from click.testing import CliRunner
from matplotlib.axes import Axes

import acb
import acb.notebook
from acb import cli
from acb.words import catalogue
from acb_gauge.cli import parser as gauge_parser

PROMPT = "# Now\nIt is 2026-12-01 10:00.\n\n# Rules\nBe brief.\n"
SCREEN = acb.SAMPLE.with_name("screens") / "shop.xml"
TOOL = {"type": "function", "function": {"name": "look", "parameters": {}}}
BODIES = [
    {"model": "deepseek-flash", "tools": [TOOL], "messages": [{"role": "system", "content": f"It is 10:0{minute}:00."}]}
    for minute in (1, 2)
]
NAMED_ROWS = ("findings", "whatif", "before_after", "summary_dip", "prefix_experiments", "length_mix")
MEASURES = ("hit_rate", "cost_per_request")  # of a fix; the others are named after causes
# Beside the notebooks' own sentences, those that `Notebook` says for them.
BORROWED = (
    "caption", "measured", "simulated", "finding.left_out", "error.no_screens_in", "error.no_such_place",
    "error.not_a_figure",
)  # fmt: skip


def arguments(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if not p.name.startswith("_")]
    for position, parameter in enumerate(parameters):
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            yield f"{name} takes {parameter.name}"
        if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {parameter.name} at {position}"
        if parameter.default is not parameter.empty:
            yield f"{name} can do without {parameter.name}"
    needed = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    yield f"{name} needs only {needed}"


def shape(name, value):
    if isinstance(value, pd.DataFrame):
        yield f"{name} is indexed by {list(value.index.names)}"
        yield from (f"{name} has the column {column}" for column in value)
        if name.partition("(")[0] in NAMED_ROWS:
            yield from (f"{name} has the row {row}" for row in value.index)
    elif isinstance(value, dict):
        yield from (f"{name} has the key {key}" for key in value)
    elif isinstance(value, list) and value:
        yield from shape(f"{name}[0]", value[0])
    for kind in Axes, Path, pd.DataFrame, pd.Series, bool, dict, float, list, str, tuple:
        if isinstance(value, kind):
            yield f"{name} is a {kind.__name__}"
    if type(value).__module__.startswith("acb"):
        yield from members(name, value)


def members(name, value):
    inherited = {member for kind in (pd.DataFrame, str, tuple) if isinstance(value, kind) for member in dir(kind)}
    yield from (f"{name}[{position}] is {field}" for position, field in enumerate(getattr(value, "_fields", ())))
    for member in sorted(set(dir(value)) - inherited):
        if not member.startswith("_") and not (isinstance(value, pd.DataFrame) and member in value):
            yield f"{name} has .{member}"
            found = getattr(value, member)
            if inspect.ismethod(found):
                yield from arguments(f"{name}.{member}", found)
            elif isinstance(found, pd.DataFrame):
                yield from shape(f"{name}.{member}", found)


def write_bodies(folder):
    files = [folder / "bodies" / f"{number}.json" for number in range(len(BODIES))]
    files[0].parent.mkdir(exist_ok=True)
    for file, body in zip(files, BODIES, strict=True):
        file.write_text(json.dumps(body), encoding="utf-8")
    return files


def library(folder):
    account = acb.load(acb.SAMPLE).tweak(fix_date="2026-11-10")
    given = {
        "Settings": (),
        "arithmetic_rate": (10, 5000, 500),
        "break_even": (1000, 10, 500),
        "breakdown": (account, "day"),
        "changed_lines": (PROMPT, "other"),
        "compare": ({"A": account.where(conversation=[1, 2, 3]), "B": account.where(conversation=[4, 5, 6])},),
        "diff": BODIES,
        "from_frame": (account.requests,),
        "hit_rate": (account.requests,),
        "interval": (account.requests, "cached_tokens", "prompt_tokens"),
        "lint": (PROMPT,),
        "load": (acb.SAMPLE,),
        "prune": (SCREEN.read_text(encoding="utf-8"),),
        "save_figure": (acb.plot_causes(account), folder / "figure"),
        "stable_first": (PROMPT,),
        "unused_tools_in": (write_bodies(folder)[0].parent,),
        "write_skills": (folder,),
    }
    for name in acb.__all__:
        yield f"acb has {name}"
        function = getattr(acb, name)
        if not callable(function) or name == "InputError":
            continue
        yield from arguments(name, function)
        first = next(iter(inspect.signature(function).parameters.values()))
        if name in given or first.default is not first.empty and first.name != "account":
            yield from shape(f"{name}()", function(*given.get(name, ())))
        elif first.name == "account" and name != "write_report":  # the command writes one below
            yield from shape(f"{name}()", function(account))
        plt.close("all")
    yield from shape("whatif(summary_at)", acb.whatif(account, summary_at=40_000))


def notebook():
    yield from arguments("notebook.Notebook", acb.notebook.Notebook)
    yield from arguments("notebook.saved_settings", acb.notebook.saved_settings)
    with patch("IPython.display.display"), plt.rc_context():
        page = acb.notebook.Notebook(acb.SAMPLE)
        yield from members("notebook.Notebook()", page)
        yield from shape("notebook.Notebook().dumps()", page.dumps())


def blanks(text):
    for _, name, form, _ in Formatter().parse(text):
        if name:
            yield name.partition(".")[0]
            yield from blanks(form)


def sentences():
    for key, pair in catalogue().items():
        if key.startswith("nb_") or key in BORROWED:
            yield f"the sentence {key} needs only {sorted({name for text in pair for name in blanks(text)})}"


def keys(name, value):
    if isinstance(value, list):
        for item in value:
            yield from keys(f"{name}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            # These hold the account's own causes, models and numbers.
            is_own = name.endswith((".causes", ".models", ".conversations", ".measures")) and key not in MEASURES
            place = f"{name}.{'*' if is_own else key}"
            yield place
            yield from keys(place, item)


def commands(folder):
    for name, command in cli.acb.commands.items():
        yield f"acb {name}"
        for option in command.params:
            if isinstance(option, click.Option):
                yield from (f"acb {name} {flag}{'' if option.is_flag else ' VALUE'}" for flag in option.opts)
                yield from (f"acb {name} {option.opts[0]} {choice}" for choice in getattr(option.type, "choices", ()))
    yield from (f"acb gauge {flag}" for action in gauge_parser()._actions for flag in action.option_strings)
    prompt = folder / "prompt.md"
    prompt.write_text(PROMPT, encoding="utf-8")
    lines = [
        ["check", "--sample", "--details"],
        ["check", "--sample", "--by", "day"],
        ["check", "--sample", "--by", "conversation"],
        ["check", "--fix-date", "2026-11-07", acb.FAULTY_SAMPLE],
        ["why", acb.FAULTY_SAMPLE],
        ["whatif", acb.FAULTY_SAMPLE],
        ["whatif", "--sample"],
        ["whatif", "--sample", "--summary-at", "40000"],
        ["report", "--sample", "--out", folder / "report"],
        ["diff", *write_bodies(folder)],
        ["lint", prompt, "--reorder"],
        ["breakeven", "--drop", "1000", "--steps", "10", "--after", "500"],
        ["skills", "--out", folder / "skills"],
        ["notebooks", "--out", folder / "notebooks"],
        ["gauge", "--sample"],
        ["prune", SCREEN],
    ]
    for line in lines:
        printed = CliRunner().invoke(cli.acb, [*map(str, line), "--json"], catch_exceptions=False).stdout
        yield from keys(f"acb {' '.join(word for word in line if isinstance(word, str))} --json: ", json.loads(printed))


def surface(folder):
    return {*library(folder), *notebook(), *sentences(), *commands(folder)}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print("\n".join(sorted(surface(Path(scratch)))))
