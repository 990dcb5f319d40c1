import pytest

import acb
from tests.helpers import account, chat, run, run_json, table_file

DAY = 86_400


def chats(read, prefix, start=0, **columns):
    """Four conversations, which send 10,000 tokens and read a little more than `read` each."""
    pairs = (((4000, 0), (6000, read + 10 * number)) for number in range(4))
    return [
        chat(*own, name=f"{prefix}{n}", start=start + 100 * n, **columns)
        for n, own in enumerate(pairs)
    ]


@pytest.mark.slow
def test_two_projects_side_by_side():
    whole = account(*chats(1000, "a", project="app"), *chats(3900, "b", project="site"))
    sides = {name: whole.where(project=name) for name in ("app", "site")}
    table = acb.compare(sides)
    assert list(table.hit_rate) == pytest.approx([0.1015, 0.3915])
    assert table.difference_low.site < table.difference.site == pytest.approx(0.29)
    assert table.sentence.startswith("site has a higher hit rate than app (measured): +29.0 points")
    assert list(acb.plot_compare(sides).lines[0].get_xdata()) == pytest.approx([0.1015, 0.3915])


def test_other_models_are_warned_of_and_one_chat_proves_nothing():
    said = acb.compare(
        {"a": account(*chats(1000, "a")), "b": account(chats(3900, "b", model="gpt-5")[0])}
    ).sentence
    assert "may be chance" in said and "different models" in said


def test_what_cannot_be_compared():
    one = account(*chats(1000, "a"))
    for wrong in {"a": one}, [one, one], {"a": one, "b": one.tweak(currency="CNY")}:
        with pytest.raises(acb.InputError):
            acb.compare(wrong)


@pytest.mark.slow
def test_did_it_work(tmp_path):
    days = [
        chats(1000 if day < 0 else 3900, f"{day}-", start=(day + 1) * DAY) for day in range(-3, 3)
    ]
    path = table_file(tmp_path, *(rows for day in days for rows in day))
    found = run_json("check", path, "--fix-date", "2026-12-02")["fix"]
    assert found["measures"]["hit_rate"]["change"] > 0.25 and found["sentence"].startswith(
        "It worked"
    )
    assert found["sentence"] in run("check", path, "--fix-date", "2026-12-02")
