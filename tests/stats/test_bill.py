import random

import pandas as pd
import pytest

import acb
from acb.stats.groups import BY
from tests.helpers import START, account, chat, growing, run, table_file
from tests.plots.drawn import bars
from tests.readers.logs import Session, Thread, usage

MILLION, DAY = 1e6, 86_400


@pytest.fixture
def small():
    rows = chat(
        (1000, 0), (300, 100), (3000, 400), purpose=["chat", "title", "chat"], output_tokens=50
    )
    return account(
        rows.assign(project="app"), chat((500, 0), name="b", start=6 * DAY, project="site")
    )


def test_the_parts_of_the_bill(small):
    # At $1 uncached, $0.1 cached and $2 for output. The last request of "a" could have read 1,000.
    parts = {
        "cache_reads": 40,
        "new_content": 2000,
        "cold_starts": 1500,
        "lost_tokens": 600,
        "side_calls": 310,
    }
    assert (acb.bill(small) * MILLION).to_dict() == pytest.approx(parts | {"output": 200})
    assert bars(acb.plot_bill(small))["new content"] == pytest.approx(2000 / MILLION)


def test_with_no_price_the_bill_is_missing(small):
    assert acb.bill(small.tweak(prices={})).isna().all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("by", "names"),
    [
        ("project", ["app", "site"]),
        ("conversation", [1, 2]),
        ("day", ["2026-12-01", "2026-12-07"]),
        ("week", ["2026-11-30", "2026-12-07"]),
    ],
)
def test_a_breakdown(small, by, names):
    table = acb.breakdown(small, by)
    assert (list(table.name), list(table.requests)) == (names, [3, 1])
    assert list(table.hit_rate) == pytest.approx([500 / 4300, 0])
    assert list(table.cost * MILLION) == pytest.approx([4150, 500])
    assert list(table.lost_cost * MILLION) == pytest.approx([540, 0])


@pytest.mark.slow
def test_a_bill_says_how_much_it_leaves_out(tmp_path):
    priced, unpriced = growing(2, model="claude-sonnet-4-5"), growing(3, name="b")
    assert "It leaves out 3 unpriced requests, with 60.6% of the tokens." in run(
        "check", table_file(tmp_path, priced, unpriced)
    )
    assert "leaves out" not in run("check", table_file(tmp_path, priced))


def test_a_figure_names_projects_only_when_asked(small):
    assert bars(acb.plot_breakdown(small, "project")) == pytest.approx(
        {"project 1": 0.00415, "project 2": 0.0005}
    )
    assert list(bars(acb.plot_breakdown(small, "project", titles=True))) == ["app", "site"]


def test_subagents_are_rolled_up_into_their_session(tmp_path):
    Session().user(0).answer(1, usage(0, 2000)).write(tmp_path)
    helper = Session("helper", sessionId="s", isSidechain=True, agentId="a1")
    helper.user(5).answer(6, usage(0, 3000)).write(tmp_path, "agent-a1")
    table = acb.breakdown(acb.load(tmp_path), "conversation")
    assert table[["name", "requests", "prompt_tokens"]].values.tolist() == [[1, 2, 5000]]


def test_the_share_of_the_weekly_limit(tmp_path):
    def used(percent, week=0):
        window = {
            "used_percent": percent,
            "window_minutes": 10_080,
            "resets_at": START + (1 + 7 * week) * DAY,
        }
        return {"rate_limits": {"secondary": window}}

    Thread("a").turn(0).count(1, 2000, **used(40)).count(2, 3000, **used(43)).write(tmp_path)
    later = Thread("b", 10).turn(10).count(11, 2000, **used(42)).count(12, 3000, **used(44))
    later.count(13, 4000, **used(0, week=1)).count(14, 5000, **used(5, week=1)).write(tmp_path)
    shares = acb.breakdown(acb.load(tmp_path), "conversation").set_index("name").weekly_limit
    assert shares.to_dict() == pytest.approx({1: 0.03, 2: 0.01 + 0.05})


def mixed(seed):
    draw = random.Random(seed)
    chats = []
    for name in "abcde":
        losses = {draw.randrange(12): draw.choice([0, 5000, None]) for _ in range(4)}
        options = {
            "purpose": ["chat"] * 6 + ["title", "summary"],
            "grain": ["request"] * 9 + ["turn"],
            "model": ["m", "m", "claude-sonnet-4-5", "no-price", "flat"],
            "version": ["1", "2", None],
        }
        columns = {column: draw.choices(values, k=12) for column, values in options.items()}
        own = {
            "project": draw.choice(["app", "site", None]),
            "start": draw.randrange(20 * DAY),
            "output_tokens": 70,
        }
        chats.append(growing(12, losses, name=name, gap=draw.choice([9, 900]), **columns, **own))
    return account(
        *chats,
        prices={"m": {"input": 1, "cached": 0.1, "output": 2}, "flat": {"per_request": 0.01}},
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_the_bill_and_each_breakdown_add_up(seed):
    whole = mixed(seed)
    cost = acb.check(whole).cost
    assert acb.bill(whole).sum() == pytest.approx(cost)
    for by in BY:
        assert acb.breakdown(whole, by)[["cost", "requests"]].sum().tolist() == pytest.approx(
            [cost, 60]
        )


@pytest.mark.parametrize(
    ("seed", "column"), list(enumerate(["project", "version", "model", "conversation"]))
)
@pytest.mark.slow
def test_where_over_a_partition_adds_up_to_the_whole(seed, column):
    whole = mixed(seed)
    values = (
        whole.conversations.number if column == "conversation" else whole.requests[column].unique()
    )
    parts = [whole.where(**{column: value}) for value in values]
    pd.testing.assert_frame_equal(pd.concat(map(acb.misses, parts)).sort_index(), acb.misses(whole))
    assert pd.concat(map(acb.bill, parts)).sum() == pytest.approx(acb.check(whole).cost)


def test_mistakes_name_the_choices(small):
    with pytest.raises(acb.InputError, match="app, site"):
        small.where(project="shop")
    with pytest.raises(acb.InputError, match="session_id"):
        small.where(folder="app")
    with pytest.raises(acb.InputError, match="week"):
        acb.breakdown(small, "month")
