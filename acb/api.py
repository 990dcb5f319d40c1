"""The public names, reached as `acb.<name>`. Later releases keep them; the modules behind them may move."""

from collections.abc import Callable
from functools import wraps
from inspect import isfunction
from typing import TYPE_CHECKING, Any

from acb.account import Account, once
from acb.answer.verdict import causes, misses
from acb.export.figures import save_figure
from acb.export.report import write_report
from acb.lab.experiments import break_even, prefix_experiments
from acb.lab.handoff import handoff_payback, handoff_scores, near_boundary
from acb.lab.whatif import summary_policies
from acb.packing import write_skills
from acb.places import FAULTY_SAMPLE, SAMPLE
from acb.plots.findings import (
    plot_around_summaries,
    plot_hit_by_length,
    plot_hit_by_position,
    plot_length_cuts,
    plot_summary,
    plot_summary_cost,
    plot_think_by_position,
    plot_think_shares,
)
from acb.plots.lab import plot_handoff_scores, plot_plan, plot_prefix_experiments, plot_summary_policies
from acb.plots.overview import (
    plot_before_after,
    plot_bill,
    plot_breakdown,
    plot_cache_decay,
    plot_causes,
    plot_compare,
    plot_context_costs,
    plot_conversation,
    plot_prompt_parts,
    plot_share_by_day,
    plot_triggers,
)
from acb.plots.tools import (
    plot_anchors,
    plot_dump_bytes,
    plot_pruning,
    plot_slow_start,
    plot_tool_costs,
    plot_ui_dumps,
    plot_unused_tools,
)
from acb.prefix.diff import diff
from acb.prefix.lint import changed_lines, lint, stable_first, unused_tools_in
from acb.readers import load
from acb.readers.table import from_frame
from acb.report.answer import check
from acb.report.compare import compare
from acb.report.findings import findings, pruning_finding
from acb.report.plan import plan
from acb.report.verdict import unstable_prefix
from acb.report.whatif import whatif
from acb.report.why import why
from acb.settings import Settings
from acb.stats.anatomy import conversation, prompt_parts, share_by_day, slow_start, tool_costs, ui_dumps, unused_tools
from acb.stats.before_after import before_after, drop_began
from acb.stats.bill import bill, breakdown, cache_share
from acb.stats.context import context_costs
from acb.stats.intervals import interval
from acb.stats.length import arithmetic_rate, first_requests, hit_by_length, hit_by_position, length_cuts, length_mix
from acb.stats.rates import cache_decay, hit_rate, triggers
from acb.stats.screens import anchors, dump_bytes, pruning
from acb.stats.summaries import around_summaries, compactions, summary_cost, summary_dip
from acb.stats.thinking import largest_messages, think_blocks, think_by_position, think_shares, thinking_resent
from acb_gauge.errors import InputError
from acb_prune.anchors import prune

if TYPE_CHECKING:
    from acb.notebook.sliders import HandoffSliders

__all__ = [
    "Account", "FAULTY_SAMPLE", "InputError", "SAMPLE", "Settings", "anchors", "arithmetic_rate", "around_summaries",
    "before_after", "bill", "break_even", "breakdown", "cache_decay", "cache_share", "causes", "changed_lines", "check",
    "compactions", "compare", "context_costs", "conversation", "diff", "drop_began", "dump_bytes", "findings",
    "first_requests", "from_frame", "handoff_payback", "handoff_scores", "handoff_sliders", "hit_by_length",
    "hit_by_position", "hit_rate", "interval", "largest_messages", "length_cuts", "length_mix", "lint", "load",
    "misses", "near_boundary", "plan", "plot_anchors", "plot_around_summaries", "plot_before_after", "plot_bill",
    "plot_breakdown", "plot_cache_decay", "plot_causes", "plot_compare", "plot_context_costs", "plot_conversation",
    "plot_dump_bytes", "plot_handoff_scores", "plot_hit_by_length", "plot_hit_by_position", "plot_length_cuts",
    "plot_plan", "plot_prefix_experiments", "plot_prompt_parts", "plot_pruning", "plot_share_by_day", "plot_slow_start",
    "plot_summary", "plot_summary_cost", "plot_summary_policies", "plot_think_by_position", "plot_think_shares",
    "plot_tool_costs", "plot_triggers", "plot_ui_dumps", "plot_unused_tools", "prefix_experiments", "prompt_parts",
    "prune", "pruning", "pruning_finding", "save_figure", "share_by_day", "slow_start", "stable_first", "summary_cost",
    "summary_dip", "summary_policies", "think_blocks", "think_by_position", "think_shares", "thinking_resent",
    "tool_costs", "triggers", "ui_dumps", "unstable_prefix", "unused_tools", "unused_tools_in", "whatif", "why",
    "write_report", "write_skills",
]  # fmt: skip


def handoff_sliders(account: Account) -> "HandoffSliders":
    """Sliders for the hand-off thresholds. They need the `lab` extra."""
    from acb.notebook.sliders import HandoffSliders

    return HandoffSliders(account)


def _working_copy(given: Any) -> Any:
    return once(given) if isinstance(given, Account) else given


def _public(function: Callable[..., Any]) -> Callable[..., Any]:
    """The user may have sorted an account's frames. Behind these names, all code can rely on the order as read."""

    @wraps(function, assigned=("__name__", "__qualname__", "__doc__", "__annotations__"))  # pickle must look here
    def call(*arguments: Any, **named: Any) -> Any:
        return function(*map(_working_copy, arguments), **{key: _working_copy(value) for key, value in named.items()})

    return call


globals().update({name: _public(globals()[name]) for name in __all__ if isfunction(globals()[name])})
