"""Without a ledger, Operit's own guesses are told from reported counts by the rows, in acb and the
gauge alike."""

import json
import math

import pytest

import acb
from tests.helpers import Phone

pytestmark = pytest.mark.slow

GUESSED = [
    (5876, 0),
    (7985, 5876),
    (9242, 7985),
    (10_623, 9242),
]  # each "reads" the last prompt, to the token
IN_BLOCKS = [(2000, 0), (3000, 1920), (5000, 2944)]
JUST_SHORT = [(2000, 0), (3000, 1997), (5000, 2997)]


def phone_with(provider, **chats):
    phone, at = Phone(), 0
    for name, turns in chats.items():
        phone.chat(name, at)
        for turn in turns:
            phone.turn(name, at := at + 60, turn, ledger=False, provider=provider)
    return phone


@pytest.fixture
def rate(gauge, tmp_path):
    """The hit rate, on which both agree. None if there is none."""

    def of(phone):
        account = phone.load(tmp_path)
        found, ours = (
            json.loads(gauge("--zip", account.path, "--json").stdout)["hit_rate"],
            acb.check(account).hit_rate,
        )
        assert found == (None if math.isnan(ours) else pytest.approx(ours))
        return found

    return of


@pytest.mark.parametrize(
    "provider", ["ALIYUN", "DOUBAO", "SILICONFLOW", "OPENAI", "ZHIPU", "NOT_YET_KNOWN"]
)
def test_guesses_give_no_hit_rate(rate, provider):
    assert rate(phone_with(provider, a=GUESSED)) is None


@pytest.mark.parametrize("provider", ["ALIYUN", "OPENAI", "OPENAI_GENERIC"])
def test_a_server_that_reports_unasked_keeps_its_rate(rate, provider):
    assert rate(phone_with(provider, a=IN_BLOCKS)) == (1920 + 2944) / 10_000
    assert rate(phone_with(provider, a=JUST_SHORT)) == (1997 + 2997) / 10_000


def test_a_guess_that_is_a_whole_block_by_chance_is_still_a_guess(rate):
    assert rate(phone_with("ALIYUN", a=[(6400, 0), (7985, 6400)])) is None
    assert (
        rate(phone_with("ALIYUN", a=GUESSED, b=[(5900, 5760)])) is None
    )  # the system prompt, after a switch of chat


def test_counts_that_show_neither_are_not_called_measured(rate):
    assert rate(phone_with("OPENAI", a=[(2000, 0), (3000, 0)])) is None
    assert rate(phone_with("DOUBAO", a=[(2000, 0), (3000, 1901), (4000, 2899)])) is None


def test_some_providers_always_report(rate):
    assert rate(phone_with("DEEPSEEK", a=[(2000, 0), (3000, 0)])) == 0
    assert rate(phone_with("OPENROUTER", a=[(2000, 0), (3000, 1901)])) == 1901 / 5000


def test_a_server_that_begins_to_report_is_measured_from_then(rate):
    old = [(1001 * n, 1001 * (n - 1)) for n in range(1, 13)]
    new = [(1000, 640)] + [(1000 * n, 640 * n) for n in range(2, 13)]
    assert rate(phone_with("OPENAI", old=old, new=new)) == 0.64


def test_a_cancelled_turns_guess_is_left_out_of_reported_ones(rate):
    assert rate(phone_with("ALIYUN", a=[*IN_BLOCKS, (6000, 5000)])) == (1920 + 2944) / 10_000
