"""Each request beside the one before it: what came between them, and what was lost."""

import re

import pandas as pd

from acb.account import previous_places
from acb.diagnosis.causes import TRIGGERS
from acb.providers import EFFORT_KEEPS_CACHE, UNNAMED

# These names, and a blank, all mean the ordinary speed.
USUAL_SPEEDS = ("standard", "default", "auto")


def linked(requests: pd.DataFrame) -> pd.DataFrame:
    """The requests, each linked to the one before it.

    place           The row's position among these requests, from 0.
    previous_place  The place of the chat request whose prompt it could have reused, or -1.
    """
    return requests.assign(place=range(len(requests)), previous_place=previous_places(requests))


def previous(rows: pd.DataFrame, values: pd.Series) -> pd.Series:
    """For each row, the value at the request before it. Missing if there is none."""
    return rows.previous_place.map(values.set_axis(rows.place))


def opens_turn(rows: pd.DataFrame) -> pd.Series:
    """Whether each request is the first of its turn. Where the source has no turns, all are."""
    return rows.turn_id.isna() | (rows.turn_id != previous(rows, rows.turn_id))


def first_true(tests: dict[str, pd.Series]) -> pd.Series:
    """For each row, the name of the first test that holds, or "" if none does."""
    return pd.DataFrame({**tests, "": True}).idxmax(axis="columns")


def between(rows: pd.DataFrame) -> pd.DataFrame:
    """What happened since the request before.

    switched     The model, provider, effort or speed changed, so another cache was used.
    event        The most specific of TRIGGERS that the log shows, or "".
    named_event  That event is more than a new turn.
    gap          The seconds since the request before.
    days         The days since the history's first row.
    """
    named_model = rows.model.mask(rows.model == UNNAMED)
    changes = {
        "model": _changed(rows, named_model) | _changed(rows, rows.provider),
        "effort": _changed(rows, rows.effort),
        "speed": _speed_changed(rows, rows.speed) | _speed_changed(rows, rows.service_tier),
        "upgrade": _changed(rows, rows.version),
        "new_turn": rows.opens_turn & rows.has_turns,
    }
    event = _most_specific_event(rows, changes)

    # Claude Code keeps its cache over a change of effort on newer models, and over every change of
    # speed once the chat has used fast mode.
    newer_models = [model for model in rows.model.unique() if re.match(EFFORT_KEEPS_CACHE, model)]
    fast_requests = (rows.speed == "fast").groupby(rows.chat).cumsum()
    keeps_over_effort = rows.claude_code & rows.model.isin(newer_models)
    keeps_over_speed = rows.claude_code & (previous(rows, fast_requests) > 0)
    effort_switched = changes["effort"] & ~keeps_over_effort
    speed_switched = changes["speed"] & ~keeps_over_speed

    return pd.DataFrame(
        {
            "switched": changes["model"] | effort_switched | speed_switched,
            "event": event,
            "named_event": ~event.isin(["", "new_turn"]),
            "gap": (rows.time - previous(rows, rows.time)).dt.total_seconds(),
            "days": (rows.time - rows.time.iloc[0]) / pd.Timedelta(days=1),
        }
    )


def _changed(rows: pd.DataFrame, values: pd.Series) -> pd.Series:
    """This request and the one before both have a value, and the two differ."""
    before = previous(rows, values)
    return values.notna() & before.notna() & (values != before)


def _speed_changed(rows: pd.DataFrame, speeds: pd.Series) -> pd.Series:
    is_usual = speeds.isna() | speeds.isin(USUAL_SPEEDS)
    return _changed(rows, speeds.astype("str").mask(is_usual, "usual"))


def logged(rows: pd.DataFrame, event: str) -> pd.Series:
    """Whether the log shows this event just before each request."""
    distinct = rows.events.dropna().unique()
    return rows.events.isin([events for events in distinct if event in events.split()])


def _most_specific_event(rows: pd.DataFrame, changes: dict[str, pd.Series]) -> pd.Series:
    """The first of TRIGGERS that is among a row's logged `events` or its `changes`."""
    happened = {name: logged(rows, name) | changes.get(name, False) for name in TRIGGERS}
    return first_true(happened).mask(rows["first"] | rows.side_call, "")


def losses(rows: pd.DataFrame, big_share: float) -> pd.DataFrame:
    """What each request could have reused, and did not.

    prompt_before  The prompt tokens of the request before, if that was one measured request.
    lost           The tokens that it could have read and did not. NaN if we cannot tell.
    compared       `lost` can be judged: this is a measured chat request, and no fresh start.
    big_loss       It lost at least `big_share` of what it could have read.
    shrank         The prompt is no larger than the one before.
    collapsed      The prompt is smaller than the one before by at least `big_share`.
    """
    is_one_request = (rows.calls.fillna(0) == 1) & ~rows.estimated
    before = previous(rows, rows.prompt_tokens.astype(float).where(is_one_request))
    reusable = before.clip(upper=rows.prompt_tokens)

    shortfall = reusable - rows.read
    is_rounding = shortfall <= rows.rounding
    too_small_to_cache = (reusable < rows.minimum) & (rows.read == 0)
    lost = shortfall.mask(is_rounding | too_small_to_cache, 0)

    starts_afresh = rows["first"] | rows.after_summary
    return pd.DataFrame(
        {
            "prompt_before": before,
            "lost": lost,
            "compared": lost.notna() & ~rows.unmeasured & ~rows.side_call & ~starts_afresh,
            "big_loss": (lost > 0) & (lost >= big_share * reusable),
            "shrank": rows.prompt_tokens <= before,
            "collapsed": rows.prompt_tokens <= (1 - big_share) * before,
        }
    )
