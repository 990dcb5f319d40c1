"""What acb takes from the Skills, so that the phone and the notebooks run the same code."""

from acb_gauge.block import SHARES, number
from acb_gauge.days import AGO, first_and_last_day, one_day
from acb_gauge.errors import (
    CLOSED_PIPE,
    InputError,
    errors_in,
    in_each_language,
    is_closed_pipe,
    is_full,
    prepare_console,
    unreadable,
)
from acb_gauge.lines import one_line, width, wrap
from acb_gauge.scoring import FLAGGED, VERDICT_NAMES, Signals, points, verdict, verdict_name
from acb_gauge.thresholds import GUARD, LADDERS, NAMES, PATROL, Thresholds, with_thresholds
from acb_gauge.tokens import CHARACTERS_PER_TOKEN, DENSE, estimate_tokens, operit_tokens
from acb_gauge.words import LANGUAGES, Catalogue, money, phrase
from acb_prune.anchors import CONTROL, prune
from acb_prune.screen import xml_of
from acb_prune.words import DumpError

__all__ = [
    "AGO",
    "CHARACTERS_PER_TOKEN",
    "CLOSED_PIPE",
    "CONTROL",
    "Catalogue",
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
    "VERDICT_NAMES",
    "errors_in",
    "estimate_tokens",
    "first_and_last_day",
    "in_each_language",
    "is_closed_pipe",
    "is_full",
    "money",
    "number",
    "one_day",
    "one_line",
    "operit_tokens",
    "phrase",
    "points",
    "prepare_console",
    "prune",
    "unreadable",
    "verdict",
    "verdict_name",
    "width",
    "with_thresholds",
    "wrap",
    "xml_of",
]
