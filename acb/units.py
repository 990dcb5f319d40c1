"""What the numbers in a frame are, as `attrs["units"]` says by column.

A unit is "share" (0 to 1), "money" (in `attrs["currency"]`), "USD" or a plain "number". Where the
rows are different measures, a column is "as_row", and the rows' labels have the units.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

MakesFrame = TypeVar("MakesFrame", bound=Callable[..., Any])

# The names that mean the same in every frame. Any other name, such as `saving`, means what its
# frame says.
COMMON = {
    "hit_rate": "share",
    "own_hit_rate": "share",
    "loss_rate": "share",
    "base_rate": "share",
    "share": "share",
    "share_of_cost": "share",
    "share_of_prompts": "share",
    "conversation_share": "share",
    "token_share": "share",
    "think_share": "share",
    "tool_share": "share",
    "lost_share": "share",
    "weekly_limit": "share",
    "weekly_limit_used": "share",
    "our_saving": "share",
    "published_rule_saving": "share",
    "token_saving": "share",
    "saving_on_text_tree": "share",
    "cost": "money",
    "input_cost": "money",
    "lost_cost": "money",
    "dip_cost": "money",
    "call_cost": "money",
    "cost_per_request": "money",
    "cost_per_turn": "money",
    "saving_per_turn": "money",
    "recorded_cost": "USD",
    "count": "number",
}


def units(**stated: str) -> Callable[[MakesFrame], MakesFrame]:
    """Make a function's frame say its account's currency, and the units that COMMON lacks."""

    def decorate(function: MakesFrame) -> MakesFrame:
        @wraps(function)
        def with_units(account: Any, *args: Any, **kwargs: Any) -> Any:
            frame = function(account, *args, **kwargs)
            frame.attrs |= {"units": stated, "currency": account.settings.currency}
            return frame

        return cast(MakesFrame, with_units)

    return decorate
