"""Why a request missed the cache: the first rule that fits. docs/diagnosis.md states them."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Signs = SimpleNamespace  # each column of signs.py and patterns.py, as an array


class Rule(NamedTuple):
    name: str
    cause: str
    fits: Callable[[Signs], Any]


def _surely_changed(s: Signs) -> Any:
    """Claude's cache hardly ever misses by chance, and chance would not know where an event or a turn comes."""
    return s.is_claude & (s.named_event | (s.self_built & ~s.flaky & (s.opens_turn | s.shrank | s.at_floor)))


RULES = [
    Rule("unmeasured", "unknown", lambda s: s.unmeasured),
    Rule("side_call", "side_request", lambda s: s.side_call),
    Rule("opens_chat", "cold_start", lambda s: s.opens_chat),
    Rule("new_summary", "summary", lambda s: s.new_summary),
    Rule("nothing_before", "unknown", lambda s: np.isnan(s.lost)),
    Rule("nothing_lost", "none", lambda s: s.lost == 0),
    Rule("stated_prefix", "prefix_changed", lambda s: s.stated == "prefix_changed"),
    Rule("stated_history", "history_rewritten", lambda s: s.stated == "history_rewritten"),
    Rule("outlived", "expired", lambda s: s.outlived),
    Rule("forked", "fork", lambda s: (s.event == "fork") & s.self_built & ~s.is_claude),
    Rule("switched", "model_switch", lambda s: s.switched | (s.stated == "model_switch")),
    Rule("never_cached", "caching_off", lambda s: s.never_cached),
    Rule(
        "went_back", "history_rewritten", lambda s: (s.event == "rollback") & ~(s.is_claude & s.in_prefix) & ~s.at_floor
    ),
    Rule("results_cleared", "history_rewritten", lambda s: s.event == "microcompact"),
    Rule("dropped_reasoning", "tail_rewritten", lambda s: s.dropped_reasoning),
    Rule("unstored_tail", "tail_rewritten", lambda s: s.unstored_tail & (s.self_built | ~s.at_floor)),
    Rule("every_request", "prefix_changed", lambda s: s.every_request & s.self_built),
    Rule("changed_early", "prefix_changed", lambda s: _surely_changed(s) & s.in_prefix),
    Rule("changed_late", "history_rewritten", _surely_changed),
    Rule("moving_tail", "tail_rewritten", lambda s: s.moving_tail),
    Rule("agent_trimmed", "tail_rewritten", lambda s: s.self_built & s.shrank & s.opens_turn),
    Rule("shrank", "history_rewritten", lambda s: ~s.self_built & ((s.big_loss & s.shrank) | s.collapsed)),
    Rule("sliding_window", "history_rewritten", lambda s: ~s.self_built & s.sliding_window),
    Rule("at_floor", "prefix_changed", lambda s: ~s.self_built & s.at_floor),
    Rule("flaky", "unexplained", lambda s: s.flaky & s.big_loss),
    Rule("no_sign", "unexplained", lambda s: s.lost > 0),
]
LOSSES = (
    *("model_switch", "history_rewritten", "caching_off", "prefix_changed"),
    *("expired", "tail_rewritten", "fork", "unexplained"),
)


def first_rules(signs: pd.DataFrame) -> pd.DataFrame:
    """The `rule` that fits each row first, and its `cause`."""
    arrays = Signs(**{str(name): np.asarray(column) for name, column in signs.items()})
    first = np.argmax([rule.fits(arrays) for rule in RULES], axis=0)
    table = pd.DataFrame([(rule.name, rule.cause) for rule in RULES], columns=["rule", "cause"])
    return table.take(first).set_axis(signs.index)
