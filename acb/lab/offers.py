"""The setting behind a step, in that agent and at the version that its log shows."""

import math
from typing import Any, NamedTuple

import numpy as np

from acb.agents import AGENTS, version_number
from acb.diagnosis.blame import newest_version
from acb.diagnosis.frame import diagnosed
from acb.lab.agents import CLAUDE_CODE_RESERVE
from acb.lab.replay import Replay
from acb.lab.script import MOSTLY
from acb.providers import HOUR, MINUTE
from acb.words import catalogue

RESUME = AGENTS["claude_code"].bugs[0]
OPERIT_UNIT, OPERIT_SHARE = 1024, 0.7  # it summarises at this share of Context Length, which counts in such units
CLAUDE_WINDOWS, REPLY_ROOM = (200_000, 1_000_000), 20_000  # its older setting is a percentage of the one less the other
IDLE_LEAST = 100_000  # Claude Code summarises no smaller window while idle, and only with the 1-hour cache
TTL_SETTINGS_SINCE, HOUR_VARIABLE_SINCE = "2.1.242", "2.1.108"
SINCE = {  # the first version known to have each setting
    "summary_at_claude_code": "2.1.89",
    "main_lifetime_minutes_claude_code": TTL_SETTINGS_SINCE,
    "subagent_lifetime_minutes_claude_code": TTL_SETTINGS_SINCE,
    "idle_compaction": "2.1.286",
}


class Offer(NamedTuple):
    way: str  # its key in the tables `setting` and `how` of words/lab.toml
    values: dict[str, Any]
    older_way: str  # a key in the table `older`, where the logged version is too old for the setting


def _has_long_cache(replay: Replay) -> bool:
    script = replay.script
    return bool(script.long_share[np.where(script.is_chat & ~script.subagent, script.seq, -1).argmax()])


def _older_way(way: str, value: int, version: tuple[int, ...]) -> str:
    if not version or way not in SINCE or version >= version_number(SINCE[way]):
        return ""
    if "lifetime" not in way:
        return way
    if version < version_number(HOUR_VARIABLE_SINCE):
        return "upgrade"
    return "one_hour" if MINUTE * value >= HOUR else "five_minutes"


def offer_for(replay: Replay, action: str, value: int, largest_window: float) -> Offer:
    way, rows = f"{action}_{replay.source}", diagnosed(replay.account.whole())
    version = newest_version(rows, replay.source)
    if way == "stable_prefix_claude_code":
        resumes = rows.bug.take(replay.script.position[replay.unstable & replay.script.counted]) == RESUME.name
        way = "resume_bug" if resumes.mean() >= MOSTLY else "billing_header"
    if way == "summary_before_pause_claude_code" and value >= IDLE_LEAST and _has_long_cache(replay):
        way = "idle_compaction"
    if way == "lifetime_minutes_operit" and MINUTE * value < HOUR:
        way = "short_lifetime_operit"
    if f"setting.{way}" not in catalogue():
        way = action
    tokens = largest_window if action == "summary_every" else value
    limit = next((limit for limit in CLAUDE_WINDOWS if replay.script.prompt.max() <= limit), CLAUDE_WINDOWS[-1])
    values = {
        "limit": limit,
        "percent": round(100 * value / (limit - REPLY_ROOM)),
        "value": value,
        "window": value + CLAUDE_CODE_RESERVE,
        "ttl": "1h" if MINUTE * value >= HOUR else "5m",
        "context": math.ceil(tokens / OPERIT_SHARE / OPERIT_UNIT),
        "since": SINCE.get(way),
        "fixed": RESUME.fixed,
        "version": ".".join(map(str, version)),
    }
    return Offer(way, values, _older_way(way, value, version))
