import pytest

import acb
from acb import list_prices
from acb.diagnosis.frame import diagnosed
from acb.diagnosis.prices import price_names
from tests.helpers import Phone, account, chat

MILLION = 1_000_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "time", "currency", "cost"),
    [  # a million each of uncached, cached and output tokens
        ("deepseek-flash", "2026-12-01 00:59Z", "USD", 0.15 + 0.003 + 0.6),
        ("deepseek-flash", "2026-12-01 01:00Z", "USD", 0.3 + 0.006 + 1.2),
        ("deepseek/deepseek-v4-flash", "2026-12-01 09:59Z", "CNY", 2 + 0.04 + 8),
        ("deepseek-flash", "2026-12-05 02:00Z", "CNY", 1 + 0.02 + 4),  # a Saturday
        ("deepseek-v4-pro", "2026-10-02 02:00Z", "USD", 0.66 + 0.022 + 1.98),  # a holiday
        (
            "deepseek-v4-pro",
            "2026-07-01 02:00Z",
            "USD",
            0.435 + 0.003625 + 0.87,
        ),  # before peak prices
        ("deepseek-chat", "2026-07-01 02:00Z", "USD", 0.14 + 0.0028 + 0.28),
        ("deepseek-flash", "2026-09-01 00:00Z", "USD", 0.22 + 0.007 + 0.66),
        ("gpt-5", "2026-12-01 00:00Z", "CNY", 7 * (1.25 + 0.125 + 10)),
    ],
)
def test_list_prices(model, time, currency, cost):
    rows = chat((2 * MILLION, MILLION), model=model, time=time, output_tokens=MILLION)
    assert acb.check(account(rows, currency=currency)).cost == pytest.approx(cost)


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "cost"), [(1, 0.3975), (3, 3 * 2 * 0.3975)])
def test_one_hour_writes_and_long_prompts_have_their_own_price(scale, cost):
    # At $3: 10,000 plain, 50,000 written at 1.25 times, 30,000 at 2 times. Past 200,000 tokens all
    # of it doubles.
    writes = {"cache_write_tokens": 80_000 * scale, "cache_write_1h_tokens": 30_000 * scale}
    rows = chat(
        (90_000 * scale, 0), model="anthropic/claude-sonnet-4.5", time="2026-01-01", **writes
    )
    assert acb.check(account(rows)).cost == pytest.approx(cost)


@pytest.mark.slow
def test_own_prices_from_the_backup_and_then_the_file(tmp_path):
    phone, key = (
        Phone().chat("a").turn("a", 10, (MILLION, 400_000)),
        {"provider": "DEEPSEEK", "model": "deepseek-flash"},
    )
    phone.add(
        "token_stats_models",
        configId="",
        currency="CNY",
        inputPricePerMillion=70,
        outputPricePerMillion=0,
        **key,
    )
    assert acb.check(phone.load(tmp_path)).cost == pytest.approx(
        6 + 4 * 0.02
    )  # a read keeps its proportion
    phone.add(
        "token_stats_models",
        configId="default",
        billingMode="COUNT",
        currency="USD",
        pricePerRequest=0.25,
        **key,
    )
    assert acb.check(loaded := phone.load(tmp_path)).cost == 0.25
    assert acb.check(
        loaded.tweak(prices={"deepseek-flash": {"input": 2, "cached": 1}})
    ).cost == pytest.approx(1.6)


def cost(model, prompt=100_000, cached=0, **columns):
    return acb.check(account(chat((prompt, cached), model=model, **columns))).cost


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "columns", "dollars"),
    [  # 100,000 uncached tokens
        ("claude-opus-4-7", {"speed": "standard"}, 0.5),
        ("claude-opus-4-7", {"speed": "fast"}, 3),
        ("claude-opus-4-8", {"speed": "fast"}, 1),
        ("claude-opus-4-7", {"region": "us"}, 0.55),
        ("claude-opus-4-7", {"service_tier": "batch"}, 0.25),
        ("gpt-5", {"service_tier": "priority"}, 0.25),
        ("gpt-5.5", {"service_tier": "priority"}, 1.25),
        ("gpt-5.5", {"service_tier": "fast"}, 1.25),
        ("gpt-6-astra", {"service_tier": "ultrafast"}, 6),
        ("gpt-6.2-sol", {"service_tier": "ultrafast"}, 0.6),
        ("deepseek/deepseek-v4.1-flash-1017", {}, 0.015),
        ("gpt-5-2025-08-07", {}, 0.125),
        ("claude-sonnet-4.6", {"provider": "github-copilot"}, 0.3),
        ("gemini-3.1-pro-preview", {"provider": "github-copilot"}, 0.2),
        ("moonshot-ai/kimi-k2.7-code", {"provider": "kimi"}, 0.095),
        ("qwen3-max-2026-01-23", {"provider": "aliyun"}, 0.12),
        ("deepseek/deepseek-v4-flash:free", {"provider": "openrouter"}, 0),
        ("deepseek-r1:8b", {}, 0),
        ("gpt-oss-20b", {"provider": "lmstudio"}, 0),
        ("/models/deepseek-v4-flash.gguf", {}, 0),
        ("deepseek-v4-flash:cloud", {"provider": "ollama"}, 0.015),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", {}, 0.3),
        ("claude-sonnet-4-5@20250929", {}, 0.3),
        ("my-relay/claude-sonnet-4.5", {}, 0.3),
    ],
)
def test_speed_tier_region_and_gateway_ids(model, columns, dollars):
    assert cost(model, **columns) == pytest.approx(dollars)


@pytest.mark.slow
def test_a_host_has_its_own_cache_price():
    at_home, hosted = (
        cost("deepseek-flash", MILLION, MILLION, provider=name)
        for name in ("deepseek", "dashscope")
    )
    assert (at_home, hosted) == pytest.approx((0.003, 0.03))


def test_a_relays_one_hour_writes_cost_twice_its_input_price():
    rows = chat(
        (MILLION, 0),
        model="relay-claude",
        cache_write_tokens=MILLION,
        cache_write_1h_tokens=MILLION,
    )
    assert acb.check(account(rows, prices={"relay-claude": {"input": 4}})).cost == pytest.approx(8)


def test_an_input_price_alone_leaves_cached_tokens_cheaper():
    result = acb.check(
        account(chat((1000, 0), (2000, 500), (3000, 500), (4000, 500)), prices={"m": {"input": 1}})
    )
    assert result.verdict == "fixable" and result.cost * MILLION == pytest.approx(8500 + 150)


@pytest.mark.slow
def test_qwens_explicit_cache_has_its_own_prices_and_lifetime():
    # At $1.20: a write costs 1.25 times and a read a tenth. Without writes a read costs a fifth.
    rows = chat((100_000, 0), (100_000, 100_000), (100_000, 0), model="qwen3-max", gap=200)
    rows = rows.assign(time=rows.time + [0, 0, 200])
    explicit, automatic = (
        diagnosed(account(rows.assign(cache_write_tokens=[n, 0, n]))) for n in (100_000, 0)
    )
    assert (explicit.cost.sum(), automatic.cost.sum()) == pytest.approx((0.312, 0.264))
    assert (explicit.outlived.iloc[-1], automatic.outlived.iloc[-1]) == (
        True,
        False,
    )  # after 400 seconds


def test_a_recorded_cost_gives_the_prices_of_an_unlisted_model():
    # Recorded at 2, 0.5 and 10 a million. The last request has none, and the listed model keeps its
    # price.
    pairs, recorded = (
        [(1000, 0), (3000, 1000), (4000, 3000), (5000, 4000)],
        [0.003, 0.0075, 0.0055, None],
    )
    rows = chat(
        *pairs, model="house-model", output_tokens=[100, 300, 200, 0], recorded_cost=recorded
    )
    found = diagnosed(
        account(rows, chat((1000, 0), name="b", start=99, model="gpt-5", recorded_cost=9))
    )
    assert list(found.cost) == pytest.approx([0.003, 0.0075, 0.0055, 0.004, 0.00125])
    assert list(found.price_cached[:4] * MILLION) == pytest.approx([0.5] * 4)
    assert list(found.price_recorded) == [True] * 4 + [False]


@pytest.mark.slow
def test_one_recorded_cost_is_kept_in_any_currency_and_a_recorded_zero_is_no_price():
    paid, zero = (
        chat((1000, 400), model="house-model", recorded_cost=usd, speed="fast") for usd in (0.5, 0)
    )
    assert diagnosed(account(paid, currency="CNY")).cost.item() == pytest.approx(3.5)
    assert diagnosed(account(zero)).unpriced.item()


def test_the_names_of_own_prices_that_are_used_and_that_match_nothing():
    own = dict.fromkeys(["M", "other", "typo"], {"input": 1})
    both = account(chat((1000, 0)), chat((1000, 0), name="b", model="other"), prices=own)
    assert price_names(both.where(model="m")) == (["M"], ["typo"])


def test_context_windows():
    models = ["claude-sonnet-4-5-20250929", "openai/gpt-5", "kimi-k2.5", "house-model"]
    assert list(map(list_prices.context_window, models)) == [200_000, 400_000, 262_144, None]
