"""What each request could have read from the cache: the footing for comparing one period with another.

A hit rate follows the length of conversations, even on a perfect cache. What is read of what could be read does not.
"""

import pandas as pd

from acb.account import Account
from acb.diagnosis.frame import diagnosed
from acb.stats.rates import calls, rated

LIKE = ["kind", "at_step", "of_calls"]  # rows that agree on these can be compared


def with_readable(account: Account) -> pd.DataFrame:
    """Rated chat rows, with their `readable` tokens and the columns LIKE.

    A `regular` request could have read what it read plus what it lost. For the other kinds that is not known, so the
    whole prompt stands in, and a `first` or a `summary` request is like only its own kind. A row that is `undiagnosed`,
    such as a turn's sum, is like only those at the same step that hold as many requests.
    """
    rows = diagnosed(account)
    rows = rated(rows[rows.purpose == "chat"])
    undiagnosed = rows.cause == "unknown"
    kind = pd.Series("regular", index=rows.index).case_when(
        [(undiagnosed, "undiagnosed"), (rows["first"], "first"), (rows.after_summary, "summary")]
    )
    readable = (rows.cached_tokens + rows.lost_tokens).where(kind == "regular", rows.prompt_tokens)
    return rows.assign(
        readable=readable.astype(float),
        kind=kind,
        at_step=rows.step.where(undiagnosed, 0),
        of_calls=calls(rows).where(undiagnosed, 1),
    )
