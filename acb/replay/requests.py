"""The columns that the replay's inner loop reads, as NumPy arrays. `rows.py` explains them.

A plan replays every request about a hundred times, and pandas' overhead would be most of that.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Flags = NDArray[np.bool_]
Places = Ints | slice  # some of the rows, or ALL
ALL = slice(None)


@dataclass(frozen=True, eq=False)
class Requests:
    # What each request is
    seq: Ints
    conversation: Ints
    is_chat: Flags
    is_summarising: Flags
    subagent: Flags
    counted: Flags
    # How it stands to the others
    follows: Flags
    previous: Ints
    opens_chain: Flags
    opens_turn: Flags
    after_summary: Flags
    began: Ints
    summary_written: Ints
    last_sharer: Ints
    switched: Flags
    rewritten: Flags
    # Tokens
    prompt: Floats
    prefix: Floats
    growth: Floats
    cached: Floats
    output: Floats
    minimum: Floats
    # Seconds
    gap: Floats
    prefix_gap: Floats
    lifetime: Floats
    held_for: Floats
    # Money for one token, or one request
    price_cached: Floats
    price_output: Floats
    price_per_request: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        return cls(**{column.name: rows[column.name].to_numpy() for column in fields(cls)})
