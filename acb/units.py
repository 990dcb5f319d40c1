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
SHARES = (
    *(
        "hit_rate",
        "loss_rate",
        "base_rate",
        "share",
        "share_of_cost",
        "share_of_prompts",
        "conversation_share",
    ),
    *(
        "token_share",
        "think_share",
        "tool_share",
        "lost_share",
        "weekly_limit",
        "weekly_limit_used",
    ),
    *("our_saving", "published_rule_saving", "token_saving", "saving_on_text_tree"),
)
MONEY = (
    "cost",
    "input_cost",
    "lost_cost",
    "dip_cost",
    "call_cost",
    "cost_per_request",
    "saving_per_turn",
)
COMMON = (
    dict.fromkeys(SHARES, "share")
    | dict.fromkeys(MONEY, "money")
    | {"recorded_cost": "USD", "count": "number"}
)


def units(**stated: str) -> Callable[[MakesFrame], MakesFrame]:
    """The frame that a function makes of an account says its currency, and these units beside the
    common ones."""

    def decorate(function: MakesFrame) -> MakesFrame:
        @wraps(function)
        def with_units(account: Any, *args: Any, **kwargs: Any) -> Any:
            frame = function(account, *args, **kwargs)
            frame.attrs |= {"units": stated, "currency": account.settings.currency}
            return frame

        return cast(MakesFrame, with_units)

    return decorate
