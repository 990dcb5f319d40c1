"""What acb takes from the Skills, so that the phone and the notebooks run the same code."""

from acb_gauge.block import SHARES, number
from acb_gauge.days import AGO, first_and_last_day, one_day
from acb_gauge.errors import (
    CLOSED_PIPE,
    InputError,
    errors_in,
    is_full,
    prepare_console,
    reason,
    unreadable,
)
from acb_gauge.lines import one_line, width, wrap
from acb_gauge.scoring import FLAGGED, Signals, points, verdict
from acb_gauge.thresholds import GUARD, LADDERS, NAMES, PATROL, Thresholds, with_thresholds
from acb_gauge.tokens import DENSE, estimate_tokens, operit_tokens
from acb_gauge.words import LANGUAGES, verdict_name
from acb_prune.anchors import CONTROL, prune
from acb_prune.screen import DumpError, xml_of

__all__ = [
    "AGO",
    "CLOSED_PIPE",
    "CONTROL",
    "DENSE",
    "DumpError",
    "FLAGGED",
    "GUARD",
    "InputError",
    "LADDERS",
    "LANGUAGES",
    "NAMES",
    "PATROL",
    "SHARES",
    "Signals",
    "Thresholds",
    "errors_in",
    "estimate_tokens",
    "first_and_last_day",
    "is_full",
    "number",
    "one_day",
    "one_line",
    "operit_tokens",
    "points",
    "prepare_console",
    "prune",
    "reason",
    "unreadable",
    "verdict",
    "verdict_name",
    "width",
    "with_thresholds",
    "wrap",
    "xml_of",
]
