"""What a replay does differently from the log."""

import math
from typing import Any, NamedTuple

from acb.providers import MINUTE


class Policy(NamedTuple):
    """Each default leaves the log as it is. Sizes are in tokens, and lifetimes in minutes."""

    own_summaries: bool = True  # the logged summaries stay
    summary_at: float = math.inf
    summary_every: float = math.inf  # user messages
    handoff_at: float = math.inf
    summary_before_pause: float = math.inf
    handoff_before_pause: float = math.inf
    main_lifetime: float = 0
    subagent_lifetime: float = 0
    stable_prefix: bool = False
    caching_on: bool = False
    prune_ui: bool = False
    drop_unused: bool = False
    trim_start: float = 0
    cap_results: float = math.inf

    @property
    def before_pause(self) -> float:
        """The smallest window that is summarised or handed off before a long pause."""
        return min(self.summary_before_pause, self.handoff_before_pause)

    @property
    def moves_restarts(self) -> bool:
        """Whether it changes where chats are summarised or handed off."""
        return not self.own_summaries or min(self.handoff_at, self.before_pause) < math.inf

    @property
    def caps_results(self) -> bool:
        return self.cap_results < math.inf

    def lifetime(self, subagent: Any) -> Any:
        """The lifetime in seconds that it gives a request, or 0 if it leaves that alone.

        `subagent` is one request's flag, or a column of them.
        """
        return MINUTE * (subagent * self.subagent_lifetime + (1 - subagent) * self.main_lifetime)
