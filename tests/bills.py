"""DeepSeek's usage export, written as its platform does, with no help from acb."""

import sqlite3
import zipfile
from contextlib import closing
from datetime import date, timedelta

PRICES = 0.02e-6, 1e-6, 4e-6  # yuan for a hit, a miss and output, off-peak
KINDS = "input_cache_hit_tokens", "input_cache_miss_tokens", "output_tokens", "request_count"
# The ledger by Beijing's days. The peak hours, on weekdays, cost double.
LEDGER_BY_DAY = """
    SELECT date(at, 'unixepoch', '+8 hours'), sum(hit), sum(miss), sum(output), count(*),
        sum(iif(is_pro, hit * 0.15 + miss * 4.5 + output * 13.5, hit * 0.02 + miss + output * 4)
            / 1e6 * (1 + (
            strftime('%H', at, 'unixepoch') IN ('01', '02', '03', '06', '07', '08', '09')
            AND strftime('%w', at, 'unixepoch') NOT IN ('0', '6'))))
    FROM (
        SELECT occurredAtMs / 1000 AS at, cachedInputTokens AS hit, outputTokens AS output,
            totalInputTokens - cachedInputTokens AS miss, model LIKE '%pro' AS is_pro
        FROM token_usage_records WHERE configId != '' AND provider = 'DEEPSEEK')
    GROUP BY 1"""


def write_export(path, days, offset="+08:00", currency="CNY"):
    """`days` has each day's hits, misses, output, requests and cost. No `offset` means UTC."""
    when = "start_time_iso,end_time_iso" if offset else "utc_date"
    amounts = [f"user_id,{when},model,api_key_name,api_key,type,price,amount"]
    costs = [f"user_id,{when},model,wallet_type,cost,currency"]
    for day, (*counts, cost) in days.items():
        after = date.fromisoformat(day) + timedelta(days=1)
        span = f"{day}T00:00:00{offset},{after}T00:00:00{offset}" if offset else day
        start = f"SECRETUSER,{span},deepseek-v4-flash"
        for kind, price, count in zip(KINDS, [*PRICES, 0], counts, strict=True):
            amounts.append(f"{start},SECRETKEY,sk-SECRET,{kind},{price:.8f},{count}")
        costs.append(f"{start},Paid,{cost:.6f},{currency}")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"amount-{min(days)}_{max(days)}.csv", "\n".join(amounts))
        if currency:
            archive.writestr(f"cost-{min(days)}_{max(days)}.csv", "\n".join(costs))
    return path


def ledger_days(backup, scratch):
    """What DeepSeek would have billed for a backup's ledger, as `write_export` takes it."""
    with zipfile.ZipFile(backup) as archive:
        file = archive.extract("app_database", scratch)
    with closing(sqlite3.connect(file)) as database:
        return {day: sums for day, *sums in database.execute(LEDGER_BY_DAY)}
