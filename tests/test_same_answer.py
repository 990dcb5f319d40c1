"""The same history gives the same answer, whatever the order of its rows, files and paths, and its
files' times."""

import inspect
import io
import os
import pickle
import random
import shutil
import zipfile
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from matplotlib.axes import Axes

import acb
from tests.helpers import START, Phone, account, chat, run_json
from tests.readers.logs import Session, Thread, usage

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")  # users still write it
OF_AN_ACCOUNT = [
    name
    for name in acb.__all__
    if inspect.isfunction(function := getattr(acb, name))
    and next(iter(inspect.signature(function).parameters)) == "account"
    and name not in ("handoff_sliders", "share", "write_report")
]
TABLES_AND_TEXTS = [name for name in OF_AN_ACCOUNT if not name.startswith("plot_")]
MORE_ARGUMENTS = {
    "breakdown": {"by": "conversation"},
    "sweep": {"measure": "short", "short_requests": [3, 5]},
}


def frames(history):
    return {name: value for name, value in vars(history).items() if isinstance(value, pd.DataFrame)}


def shuffle(frame):
    frame.index = random.Random(0).sample(range(len(frame)), len(frame))
    frame.sort_index(inplace=True)


def reverse(frame):
    frame.sort_index(ascending=False, inplace=True)


def index_by_first_column(frame):
    reverse(frame)
    frame.set_index(frame.columns[0], inplace=True)


def reordered(history, how):
    copy = replace(history, **{name: frame.copy() for name, frame in frames(history).items()})
    for frame in frames(copy).values():
        how(frame)
    return copy


def in_full(result):
    if isinstance(result, Axes):
        figure = result.get_figure(root=True)
        figure.savefig(pixels := io.BytesIO(), format="raw", dpi=40)
        plt.close(figure)
        return hash(pixels.getvalue())
    return result.to_csv() if isinstance(result, pd.DataFrame | pd.Series) else repr(result)


def results(history, names=TABLES_AND_TEXTS):
    found = {
        name: in_full(getattr(acb, name)(history, **MORE_ARGUMENTS.get(name, {}))) for name in names
    }
    return found | {"repr": repr(history)}


def differing(one, other):
    return [name for name in one if one[name] != other[name]]


@pytest.mark.slow
@pytest.mark.parametrize("how", [shuffle, reverse, index_by_first_column])
def test_a_loss_and_its_cost_stay_where_they_were(how):
    mine = account(
        chat((10_000, 0), (12_000, 10_000), (14_000, 4000)), chat((5000, 0), name="b", start=60)
    )
    for frame in frames(mine).values():
        how(frame)
    assert acb.misses(mine).lost_tokens.to_dict() == {0: 0, 1: 0, 2: 8000, 3: 0}
    # 27,000 tokens at $1 a million and 14,000 at $0.10.
    assert acb.check(mine).cost == pytest.approx(0.0284)
    assert acb.context_costs(mine).cost.sum() == pytest.approx(0.0284)
    how((first := mine.where(conversation=1)).requests)
    assert acb.misses(first).lost_tokens.to_dict() == {0: 0, 1: 0, 2: 8000}
    assert list(first.whole().requests.prompt_tokens) == [10_000, 12_000, 14_000, 5000]


def test_an_edit_counts_after_sorting_and_the_users_order_is_left_alone():
    mine = account(chat((10_000, 0), (12_000, 10_000)))
    mine.requests.sort_values("prompt_tokens", ascending=False, ignore_index=True, inplace=True)
    mine.requests.loc[0, "cached_tokens"] = 4000
    assert list(acb.misses(mine).lost_tokens) == [0, 6000]
    assert list(mine.requests.prompt_tokens) == [12_000, 10_000]


@pytest.mark.slow
def test_shuffling_changes_no_table_text_or_figure(faulty):
    history = faulty.tweak(fix_date="2026-11-07")
    assert len(OF_AN_ACCOUNT) > 50
    assert (
        differing(
            results(history, OF_AN_ACCOUNT), results(reordered(history, shuffle), OF_AN_ACCOUNT)
        )
        == []
    )


@pytest.mark.slow
@pytest.mark.parametrize("how", [shuffle, index_by_first_column])
def test_reordering_before_and_after_narrowing(sample, how):
    narrowed = reordered(reordered(sample, how).tweak(since="2026-11-10"), how)
    assert differing(results(sample.tweak(since="2026-11-10")), results(narrowed)) == []


@pytest.mark.slow
def test_comparisons_and_the_report(faulty, tmp_path):
    found = []
    for history in faulty, reordered(faulty, shuffle):
        sides = {"a": history, "b": history.where(conversation=[4, 5, 6])}
        acb.write_report(history, folder := tmp_path / str(len(found)))
        files = {
            file.name: file.read_bytes()
            for file in folder.rglob("*")
            if file.suffix in (".csv", ".md")
        }
        assert "issue.md" in files
        found.append(
            files
            | {"compare": in_full(acb.compare(sides)), "plot": in_full(acb.plot_compare(sides))}
        )
    assert differing(*found) == []


@pytest.mark.slow
def test_functions_of_rows(faulty):
    rows, shuffled = faulty.requests, reordered(faulty, shuffle).requests
    assert acb.hit_rate(shuffled) == acb.hit_rate(rows)
    counts = "cached_tokens", "prompt_tokens"
    assert acb.interval(shuffled, *counts) == pytest.approx(acb.interval(rows, *counts))
    assert differing(results(acb.from_frame(rows)), results(acb.from_frame(shuffled))) == []


def test_a_public_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(acb.check)) is acb.check


@pytest.mark.slow
def test_the_order_of_paths_decides_nothing(tmp_path):
    """All start in the same second, and the two tables use one id."""
    paths = [
        Session(name).user(1).answer(2, usage(0, size)).write(tmp_path)
        for name, size in (("a", 100), ("b", 200))
    ]
    paths.append(Thread("c").turn(1).count(2, 300).write(tmp_path))
    for size in 400, 500:
        paths.append(tmp_path / f"{size}.csv")
        chat((size, 0), start=2).to_csv(paths[-1], index=False)
    one, other = (
        run_json("check", *order, "--by", "conversation") for order in (paths, paths[::-1])
    )
    assert one == other and one["prompt_tokens"] == 1500


@pytest.mark.slow
@pytest.mark.parametrize("touched", ["earlier", "later"])
def test_a_files_time_does_not_make_an_old_database_the_newest(tmp_path, touched):
    phone = Phone().chat("a").turn("a", 10, (1000, 0))
    for name in "earlier", "later":
        with zipfile.ZipFile(phone.write(tmp_path / f"{name}.zip")) as backup:
            path = backup.extract("app_database", tmp_path / "copies" / name)
        os.utime(path, (START + 86_400 * (1 + (name == touched)),) * 2)
        phone.turn("a", 100, (2000, 1000)) if name == "earlier" else None
    assert list(acb.load(tmp_path / "copies").requests.prompt_tokens) == [1000, 2000]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude-git-sync", "codex-git-sync"])
def test_a_real_account(real_logs, tmp_path, name):
    folder, draw = shutil.copytree(real_logs[name], tmp_path / "logs"), random.Random(0)
    expected = results(history := acb.load(folder))
    assert differing(expected, results(reordered(history, shuffle))) == []
    logs = sorted(history.files.path[history.files.passed_over == ""])
    for log in logs:
        os.utime(log, (draw.randrange(START),) * 2)
    assert differing(expected, results(acb.load(folder))) == []
    assert acb.load(draw.sample(logs, len(logs))).requests.equals(acb.load(logs).requests)
