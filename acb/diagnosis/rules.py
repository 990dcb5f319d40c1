"""Why a request missed the cache: the first rule that fits it names the cause.

A rule reads the signs that the earlier steps of the diagnosis have added as columns. To add one,
put a row in `RULES`, above every rule that it should win against. docs/diagnosis.md lists them.
"""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from acb.diagnosis.causes import CAUSES
from acb.diagnosis.chain import logged
from acb.words import phrase


class Rule(NamedTuple):
    """Where a rule gives no `label`, `advice` or `by_agent`, that of its cause is said."""

    name: str
    cause: str  # a name in `CAUSES`
    fits: Callable[[pd.DataFrame], pd.Series]
    explanation: str  # follows "Rule <name>: " in `acb why`
    label: str = ""
    advice: str = ""
    by_agent: str = ""


def _stated(rows: pd.DataFrame, cause: str) -> pd.Series:
    """The log names this change, and without it some cache could still have been read."""
    expired_anyway = rows.outlived & (rows.gap > rows.longer)
    return (rows.stated == cause) & ~expired_anyway


def _gateways_fault(rows: pd.DataFrame) -> pd.Series:
    """Steady losses behind a gateway, of a kind that the agent does not make by itself."""
    steady = rows.at_floor | rows.every_turn | rows.moving_tail
    not_the_agent = (
        rows.prefix_kept
        | (rows.translated & rows.at_floor & ~rows.named_event)
        | (rows.every_request & rows.in_prefix)
    )
    # Claude Code does not always log its gateway. But without one, it never reads nothing on
    # request after request.
    unlogged_gateway = rows.claude_code & rows.every_request & (rows.read == 0)
    return (rows.gateway & steady & not_the_agent) | unlogged_gateway


def _went_back(rows: pd.DataFrame) -> pd.Series:
    """Going back to an earlier message explains no loss at the start of the prompt."""
    lost_the_start = (rows.is_claude & rows.in_prefix) | rows.at_floor
    return (rows.event == "rollback") & ~lost_the_start


def _maybe_routed(rows: pd.DataFrame) -> pd.Series:
    """The model changed in an agent with a router, and the log does not say that it was off."""
    return rows.has_router & (rows.event == "model") & ~rows.subagent & ~logged(rows, "pinned")


def _claude_changed(rows: pd.DataFrame) -> pd.Series:
    """Claude's cache hardly ever misses by chance, so these losses mean that the prompt changed."""
    clear_at_anthropic = rows.at_anthropic & (rows.big_loss | rows.in_prefix)
    looks_changed = rows.opens_turn | rows.shrank | rows.at_floor | clear_at_anthropic
    agent_changed = rows.self_built & ~rows.flaky & looks_changed
    return rows.is_claude & (rows.named_event | agent_changed)


def _agent_repeats(rows: pd.DataFrame) -> pd.Series:
    """An agent that builds its own prompt loses tokens on every request, or on every turn."""
    return rows.self_built & (rows.every_request | rows.every_turn)


RULES = [
    Rule(
        "exported",
        cause="unknown",
        fits=lambda rows: rows.exported,
        explanation=phrase("it is from a usage export, which names no conversation."),
    ),
    Rule(
        "unmeasured",
        cause="unknown",
        fits=lambda rows: rows.unmeasured,
        explanation=phrase("no cache figure was reported, or only a turn's sum or an estimate."),
    ),
    Rule(
        "side_call",
        cause="side_request",
        fits=lambda rows: rows.side_call,
        explanation=phrase("the call is not part of the conversation."),
    ),
    Rule(
        "opens_chat",
        cause="cold_start",
        fits=lambda rows: rows["first"],
        explanation=phrase("it opens its conversation."),
    ),
    Rule(
        "new_summary",
        cause="summary",
        fits=lambda rows: rows.after_summary,
        explanation=phrase("it is the first request after a summary."),
    ),
    Rule(
        "nothing_before",
        cause="unknown",
        fits=lambda rows: rows.lost.isna(),
        explanation=phrase("the request before it is not known."),
    ),
    Rule(
        "nothing_lost",
        cause="none",
        fits=lambda rows: rows.lost == 0,
        explanation=phrase("it read all that it could, to within rounding."),
    ),
    Rule(
        "hook",
        cause="history_rewritten",
        fits=lambda rows: rows.by_hook,
        explanation=phrase(
            "a hook added context in the turn before, and the read stopped short of that context."
        ),
        label=phrase("hook breaks the cache"),
        by_agent=phrase("An older version lost the cache after your hook added context."),
    ),
    Rule(
        "extension_edit",
        cause="history_rewritten",
        fits=lambda rows: rows.extension_edit,
        explanation=phrase(
            "the prompt shrank or changed as an extension's tool ran, came or went."
        ),
        label=phrase("extension edits the prompt"),
        advice=phrase(
            "An extension that you added shortens or changes the prompt, which costs a miss each "
            "time. If that is frequent, have it do so rarely and in large steps, or remove it."
        ),
    ),
    Rule(
        "extension",
        cause="history_rewritten",
        fits=lambda rows: rows.extension != "",
        explanation=phrase("it is in a run of big losses that began with an extension's tool."),
        label=phrase("extension breaks the cache"),
    ),
    Rule(
        "stated_prefix",
        cause="prefix_changed",
        fits=lambda rows: _stated(rows, "prefix_changed"),
        explanation=phrase("the log says that the system prompt or the tools changed."),
    ),
    Rule(
        "stated_history",
        cause="history_rewritten",
        fits=lambda rows: _stated(rows, "history_rewritten"),
        explanation=phrase("the log says that the messages changed."),
    ),
    Rule(
        "outlived",
        cause="expired",
        fits=lambda rows: rows.outlived,
        explanation=phrase("the pause was longer than the cache lasts."),
    ),
    Rule(
        "forked",
        cause="fork",
        fits=lambda rows: (rows.event == "fork") & rows.self_built & ~rows.is_claude,
        explanation=phrase("it is the first request of a fork."),
    ),
    Rule(
        "fell_back",
        cause="model_switch",
        fits=lambda rows: rows.switched & (rows.event == "fallback"),
        explanation=phrase("the log shows that the agent changed the model by itself."),
        label=phrase("automatic model switch"),
        by_agent=phrase(
            "The agent switched to another model by itself, as it does after a refusal or an "
            "overload. You did not cause it."
        ),
    ),
    Rule(
        "routed",
        cause="model_switch",
        fits=_maybe_routed,
        explanation=phrase(
            "the model changed, and each has its own cache. Either you or the agent's router "
            "chose it."
        ),
        label=phrase("model switched, perhaps by the router"),
    ),
    Rule(
        "switched",
        cause="model_switch",
        fits=lambda rows: rows.switched | (rows.stated == "model_switch"),
        explanation=phrase(
            "the model, provider, effort or speed changed, and each has its own cache."
        ),
        by_agent=phrase("The agent ran a subagent on another model or effort."),
    ),
    Rule(
        "stated_parameters",
        cause="prefix_changed",
        fits=lambda rows: rows.stated == "parameters",
        explanation=phrase("the log says that a request parameter changed, such as thinking."),
    ),
    Rule(
        "never_cached",
        cause="caching_off",
        fits=lambda rows: rows.never_cached,
        explanation=phrase("this model, at this provider, never reads or writes the cache."),
    ),
    Rule(
        "split_cache",
        cause="model_switch",
        fits=lambda rows: rows.split_cache & (rows.gateway | ~rows.self_built),
        explanation=phrase(
            "nearly every request reads only what was sent a few requests earlier, as when several "
            "keys take turns."
        ),
        label=phrase("cache split between keys"),
    ),
    Rule(
        "gateway",
        cause="prefix_changed",
        fits=_gateways_fault,
        explanation=phrase(
            "the cache fails again and again, in a way that points to a gateway and not to the "
            "agent."
        ),
        label=phrase("gateway breaks the cache"),
        by_agent=phrase("An older version lost the cache behind your gateway."),
    ),
    Rule(
        "prompt_kept",
        cause="unexplained",
        fits=lambda rows: rows.prefix_kept & ~rows.unstored_tail & ~rows.too_soon,
        explanation=phrase(
            "the log records both requests, and this one only adds to the one before."
        ),
        label=phrase("provider lost the cache"),
        advice=phrase(
            "The log shows that the prompt had not changed, so the provider or relay lost it. "
            "Report it to them if it is frequent."
        ),
    ),
    Rule(
        "went_back",
        cause="history_rewritten",
        fits=_went_back,
        explanation=phrase("the log shows a return to an earlier message."),
        advice=phrase(
            "You went back to an earlier message, so what followed it was sent anew. Where a "
            "correction will do, add it at the end."
        ),
    ),
    Rule(
        "results_cleared",
        cause="history_rewritten",
        fits=lambda rows: rows.event == "microcompact",
        explanation=phrase("the log shows that old tool results were cleared."),
        by_agent=phrase("The agent's design: it cleared old tool results to make room."),
    ),
    Rule(
        "creeping",
        cause="history_rewritten",
        fits=lambda rows: rows.creeping,
        explanation=phrase(
            "one read after another stops in mid-prompt, each a little further on, as when old "
            "messages are trimmed one by one."
        ),
        by_agent=phrase(
            "The agent seems to trim old messages one by one, so all that follows them is sent "
            "again. Worth a bug report if it costs much."
        ),
    ),
    Rule(
        "dropped_reasoning",
        cause="tail_rewritten",
        fits=lambda rows: rows.dropped_reasoning,
        explanation=phrase("it opens a turn and lost only the turn before, which held reasoning."),
        advice=phrase("The agent's design: it leaves out a finished turn's reasoning."),
    ),
    Rule(
        "unstored_tail",
        cause="tail_rewritten",
        fits=lambda rows: rows.unstored_tail & (rows.self_built | ~rows.at_floor),
        explanation=phrase("it read all that the request before had stored."),
        advice=phrase("The agent's design: it sends the end of a prompt without caching it."),
    ),
    Rule(
        "too_soon",
        cause="tail_rewritten",
        fits=lambda rows: rows.too_soon & ~rows.shrank & ~rows.at_floor,
        explanation=phrase(
            "it came within seconds of the request before, and read all but what that one added."
        ),
        label=phrase("sent before the cache was ready"),
        advice=phrase(
            "Nothing to do: the provider needs a few seconds to store a request, and only its "
            "newest part is lost."
        ),
    ),
    Rule(
        "changed_early",
        cause="prefix_changed",
        fits=lambda rows: _claude_changed(rows) & rows.in_prefix & ~rows.past_system,
        explanation=phrase(
            "Claude's cache hardly ever misses by chance, so the prompt changed. The read stopped "
            "within the tools or the system prompt."
        ),
    ),
    Rule(
        "changed_late",
        cause="history_rewritten",
        fits=_claude_changed,
        explanation=phrase(
            "Claude's cache hardly ever misses by chance, so the prompt changed. The read got past "
            "the system prompt."
        ),
    ),
    Rule(
        "moving_tail",
        cause="tail_rewritten",
        fits=lambda rows: (
            rows.moving_tail | (rows.moves_context & rows.opens_turn & (rows.read > 0))
        ),
        explanation=phrase(
            "turn after turn opens by losing a similar end, while the read moves on."
        ),
    ),
    Rule(
        "agent_trimmed",
        cause="tail_rewritten",
        fits=lambda rows: rows.self_built & rows.shrank & (rows.read > 0),
        explanation=phrase("the prompt did not grow, and the log shows no edit of yours."),
        advice=phrase("The agent's design: it shortens what it has sent before."),
    ),
    Rule(
        "repeats_early",
        cause="prefix_changed",
        fits=lambda rows: _agent_repeats(rows) & rows.in_prefix,
        explanation=phrase(
            "request after request, or turn after turn, reads less than the conversation's first "
            "prompt."
        ),
    ),
    Rule(
        "repeats_late",
        cause="history_rewritten",
        fits=_agent_repeats,
        explanation=phrase(
            "request after request, or turn after turn, loses the cache partway through the "
            "messages."
        ),
    ),
    Rule(
        "shrank",
        cause="history_rewritten",
        fits=lambda rows: ~rows.self_built & ((rows.big_loss & rows.shrank) | rows.collapsed),
        explanation=phrase(
            "it lost much while the prompt did not grow, or the prompt shrank by much."
        ),
    ),
    Rule(
        "sliding_window",
        cause="history_rewritten",
        fits=lambda rows: ~rows.self_built & rows.sliding_window,
        explanation=phrase(
            "the reads stop at one place while the prompt levels off, as when the oldest messages "
            "are dropped."
        ),
    ),
    Rule(
        "at_floor",
        cause="prefix_changed",
        fits=lambda rows: ~rows.self_built & rows.at_floor,
        explanation=phrase(
            "several big losses, close together, stop at one place, too often for chance."
        ),
    ),
    Rule(
        "flaky",
        cause="unexplained",
        fits=lambda rows: rows.looks_random,
        explanation=phrase(
            "this provider misses often, and these misses go with no event, no pause and no other "
            "miss."
        ),
        label=phrase("provider's random misses"),
        advice=phrase(
            "They come at random, which a changed prompt would not. Report it to the provider or "
            "relay, or try another route."
        ),
    ),
    Rule(
        "lapsed",
        cause="unexplained",
        fits=lambda rows: rows.lapsed,
        explanation=phrase(
            "Gemini's cache can read nothing for a stretch and then recover, so this does not show "
            "that the prompt changed."
        ),
        advice=phrase(
            "Gemini does not guarantee a hit: its cache can read nothing for a stretch, even if "
            "the prompt is unchanged. The log shows nothing for you to mend."
        ),
    ),
    Rule(
        "no_sign",
        cause="unexplained",
        fits=lambda rows: rows.lost > 0,
        explanation=phrase("no other rule fits."),
    ),
]
RULES_BY_NAME = {rule.name: rule for rule in RULES}
LOSSES = tuple(name for name, cause in CAUSES.items() if cause.is_loss)


def first_rules(rows: pd.DataFrame) -> pd.DataFrame:
    """For each request, the first `rule` that fits it, and that rule's `cause`."""
    found = pd.Series("", rows.index).case_when([(rule.fits(rows), rule.name) for rule in RULES])
    causes = {rule.name: rule.cause for rule in RULES}
    return pd.DataFrame({"rule": found, "cause": found.map(causes).fillna("unknown")})
