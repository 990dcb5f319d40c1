"""Why a request missed the cache: the first rule that fits. docs/diagnosis.md states them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acb.diagnosis.arrays import Arrays, labels


class Rule(NamedTuple):
    name: str
    cause: str
    fits: Callable[[Arrays], Any]


def _stated(s: Arrays, cause: str) -> Any:
    """The log names a change. After a pause that no cache on offer outlasts, that change cost
    nothing."""
    return (s.stated == cause) & ~(s.outlived & (s.gap > s.longer))


def _gateways_fault(s: Arrays) -> Any:
    """Steady losses behind a gateway, of a kind that the agent does not make by itself."""
    steady = s.at_floor | s.every_turn | s.moving_tail
    not_the_agent = (
        s.prefix_kept
        | (s.translated & s.at_floor & ~s.named_event)
        | (s.every_request & s.in_prefix)
    )
    # Claude Code does not always log its gateway, but on its own it never reads nothing time after
    # time.
    return (s.gateway & steady & not_the_agent) | (s.claude_code & s.every_request & (s.read == 0))


def _claude_changed(s: Arrays) -> Any:
    """Claude's cache hardly ever misses by chance, so these losses mean that the prompt changed."""
    telling = s.opens_turn | s.shrank | s.at_floor | (s.at_anthropic & (s.big_loss | s.in_prefix))
    return s.is_claude & (s.named_event | (s.self_built & ~s.flaky & telling))


def _agent_repeats(s: Arrays) -> Any:
    """An agent that builds its own prompt loses the same way request after request, or turn after
    turn."""
    return s.self_built & (s.every_request | s.every_turn)


RULES = [
    Rule("unmeasured", "unknown", lambda s: s.unmeasured),
    Rule("side_call", "side_request", lambda s: s.side_call),
    Rule("opens_chat", "cold_start", lambda s: s.first),
    Rule("new_summary", "summary", lambda s: s.after_summary),
    Rule("nothing_before", "unknown", lambda s: np.isnan(s.lost)),
    Rule("nothing_lost", "none", lambda s: s.lost == 0),
    Rule("stated_prefix", "prefix_changed", lambda s: _stated(s, "prefix_changed")),
    Rule("stated_history", "history_rewritten", lambda s: _stated(s, "history_rewritten")),
    Rule("outlived", "expired", lambda s: s.outlived),
    Rule("forked", "fork", lambda s: (s.event == "fork") & s.self_built & ~s.is_claude),
    Rule("fell_back", "model_switch", lambda s: s.switched & (s.event == "fallback")),
    Rule("switched", "model_switch", lambda s: s.switched | (s.stated == "model_switch")),
    Rule("stated_parameters", "prefix_changed", lambda s: s.stated == "parameters"),
    Rule("never_cached", "caching_off", lambda s: s.never_cached),
    Rule("split_cache", "model_switch", lambda s: s.split_cache & (s.gateway | ~s.self_built)),
    Rule("gateway", "prefix_changed", _gateways_fault),
    Rule("prompt_kept", "unexplained", lambda s: s.prefix_kept & ~s.unstored_tail & ~s.too_soon),
    Rule(
        "went_back",
        "history_rewritten",
        lambda s: (s.event == "rollback") & ~(s.is_claude & s.in_prefix) & ~s.at_floor,
    ),
    Rule("results_cleared", "history_rewritten", lambda s: s.event == "microcompact"),
    Rule("dropped_reasoning", "tail_rewritten", lambda s: s.dropped_reasoning),
    Rule(
        "unstored_tail", "tail_rewritten", lambda s: s.unstored_tail & (s.self_built | ~s.at_floor)
    ),
    Rule("too_soon", "tail_rewritten", lambda s: s.too_soon & ~s.shrank & ~s.at_floor),
    Rule(
        "changed_early",
        "prefix_changed",
        lambda s: _claude_changed(s) & s.in_prefix & ~s.past_system,
    ),
    Rule("changed_late", "history_rewritten", _claude_changed),
    Rule(
        "moving_tail",
        "tail_rewritten",
        lambda s: s.moving_tail | (s.moves_context & s.opens_turn & (s.read > 0)),
    ),
    Rule("agent_trimmed", "tail_rewritten", lambda s: s.self_built & s.shrank & (s.read > 0)),
    Rule("repeats_early", "prefix_changed", lambda s: _agent_repeats(s) & s.in_prefix),
    Rule("repeats_late", "history_rewritten", _agent_repeats),
    Rule(
        "shrank",
        "history_rewritten",
        lambda s: ~s.self_built & ((s.big_loss & s.shrank) | s.collapsed),
    ),
    Rule("sliding_window", "history_rewritten", lambda s: ~s.self_built & s.sliding_window),
    Rule("at_floor", "prefix_changed", lambda s: ~s.self_built & s.at_floor),
    Rule("flaky", "unexplained", lambda s: s.looks_random),
    Rule("no_sign", "unexplained", lambda s: s.lost > 0),
]
LOSSES = (
    *("model_switch", "history_rewritten", "caching_off", "prefix_changed"),
    *("expired", "tail_rewritten", "fork", "unexplained"),
)


def first_rules(rows: Any) -> Any:
    """The `rule` that fits each row first, and its `cause`: two columns."""
    fits = [np.asarray(rule.fits(rows), bool) for rule in RULES]
    found = {
        "rule": np.select(fits, [rule.name for rule in RULES], ""),
        "cause": np.select(fits, [rule.cause for rule in RULES], "unknown"),
    }
    if isinstance(rows, pd.DataFrame):
        return pd.DataFrame(found, rows.index)
    return {name: labels(column) for name, column in found.items()}
