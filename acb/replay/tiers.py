"""Some models cost more past a prompt size, so a policy that resizes a prompt can reprice it."""

import numpy as np
import pandas as pd

from acb.account import Account
from acb.diagnosis.prices import prices
from acb.providers import HOUR
from acb.replay.requests import Floats, Ints

EDGES = (32_000, 128_000, 200_000, 256_000, 272_000, 512_000)  # tokens
PARTS = ("price_input", "price_cached", "price_output")
MONTH = 30 * 24 * HOUR


class Tiers:
    """The prices in each tier, looked up once for each model and month."""

    def __init__(self, rows: pd.DataFrame, account: Account) -> None:
        period = rows.groupby([rows.cache, rows.seconds // MONTH], sort=False).ngroup()
        examples = rows[~period.duplicated()].drop(columns="prompt_tokens")
        sizes = pd.Series([edge + 1 for edge in (0, *EDGES)], name="prompt_tokens")
        listed = prices(examples.merge(sizes, how="cross"), account).fillna(0)
        self._period: Ints = period.to_numpy(np.int64)
        # By part, period and tier
        self._prices = np.array([listed[part].to_numpy().reshape(-1, len(sizes)) for part in PARTS])
        changes = np.diff(self._prices[0]) != 0
        # For each request, the size past which its price first changes
        self.first_edge: Floats = np.where(changes, EDGES, np.inf).min(axis=1)[self._period]

    def rises(self, at: Ints, old_sizes: Floats, new_sizes: Floats) -> Floats:
        """For each of PARTS, the share by which the price rises as these requests resize."""
        period = self._period[at]
        old = self._prices[:, period, np.searchsorted(EDGES, old_sizes)]
        new = self._prices[:, period, np.searchsorted(EDGES, new_sizes)]
        factors: Floats = np.divide(new, old, out=np.ones_like(new), where=old > 0)
        return factors - 1
