"""The public names, reached as `acb.<name>`. Later releases keep them, though modules may move."""

from typing import TYPE_CHECKING

from acb.account import Account
from acb.answer import causes, misses
from acb.diagnosis.frame import Diagnosed
from acb.packing import write_skills
from acb.places import FAULTY_SAMPLE, SAMPLE
from acb.prefix.diff_given import diff
from acb.prefix.lint import lint
from acb.prefix.reorder import changed_lines, stable_first
from acb.prefix.uncalled import unused_tools_in
from acb.present.export.figure_files import save_figure
from acb.present.export.report import write_report
from acb.present.export.share_writer import share
from acb.present.plots.among_accounts import plot_finding
from acb.present.plots.before_a_miss import plot_cache_decay, plot_triggers
from acb.present.plots.cost_bars import (
    plot_bill,
    plot_breakdown,
    plot_causes,
    plot_compare,
    plot_context_costs,
)
from acb.present.plots.one_conversation import plot_conversation, plot_prompt_parts
from acb.present.plots.over_time import plot_before_after, plot_share_by_day
from acb.present.plots.published import (
    plot_around_summaries,
    plot_hit_by_length,
    plot_hit_by_position,
    plot_length_cuts,
    plot_summary,
    plot_summary_cost,
    plot_think_by_position,
    plot_think_shares,
)
from acb.present.plots.savings import (
    plot_handoff_scores,
    plot_plan,
    plot_prefix_experiments,
    plot_summary_policies,
)
from acb.present.plots.start_bars import plot_start_items
from acb.present.plots.swept import plot_sweep
from acb.present.plots.tools import (
    plot_anchors,
    plot_dump_bytes,
    plot_pruning,
    plot_slow_start,
    plot_tool_costs,
    plot_ui_dumps,
    plot_unused_tools,
)
from acb.present.text.check import check
from acb.present.text.claims import findings, pruning_finding
from acb.present.text.compare import compare
from acb.present.text.health import unstable_prefix
from acb.present.text.steps import plan
from acb.present.text.whatif import whatif
from acb.present.text.why import why
from acb.readers import load
from acb.readers.table import from_frame
from acb.replay.handoff import handoff_payback, handoff_scores, near_boundary
from acb.replay.ideal_cache import break_even, prefix_experiments
from acb.replay.summary_policies import summary_policies
from acb.screens import anchors, dump_bytes, pruning
from acb.settings import Settings
from acb.skills import InputError, prune
from acb.stats.against_bill import against_bill
from acb.stats.anatomy import conversation, prompt_parts
from acb.stats.before_after import before_after, drop_began
from acb.stats.bill import bill, breakdown, cache_share
from acb.stats.context import context_costs
from acb.stats.differences import difference
from acb.stats.intervals import interval
from acb.stats.length import (
    arithmetic_rate,
    first_requests,
    hit_by_length,
    hit_by_position,
    length_cuts,
    length_mix,
)
from acb.stats.rates import cache_decay, hit_rate, share_by_day, triggers
from acb.stats.start import start_items
from acb.stats.summaries import around_summaries, compactions, summary_cost, summary_dip
from acb.stats.thinking import (
    largest_messages,
    think_blocks,
    think_by_position,
    think_shares,
    thinking_resent,
)
from acb.stats.tool_use import largest_results, slow_start, tool_costs, ui_dumps, unused_tools
from acb.studies import Study, study
from acb.sweeps import sweep

if TYPE_CHECKING:
    from acb.notebook.sliders import HandoffSliders

__all__ = [
    # Start with these.
    "load",
    "from_frame",
    "check",
    "plan",
    "whatif",
    "why",
    "misses",
    "bill",
    "breakdown",
    "findings",
    "interval",
    "compare",
    "study",
    # The rest answer one question each. docs/reference.md has them by topic.
    "Account",
    "FAULTY_SAMPLE",
    "InputError",
    "SAMPLE",
    "Settings",
    "Study",
    "against_bill",
    "anchors",
    "arithmetic_rate",
    "around_summaries",
    "before_after",
    "break_even",
    "cache_decay",
    "cache_share",
    "causes",
    "changed_lines",
    "compactions",
    "context_costs",
    "conversation",
    "diff",
    "difference",
    "drop_began",
    "dump_bytes",
    "first_requests",
    "handoff_payback",
    "handoff_scores",
    "handoff_sliders",
    "hit_by_length",
    "hit_by_position",
    "hit_rate",
    "largest_messages",
    "largest_results",
    "length_cuts",
    "length_mix",
    "lint",
    "near_boundary",
    "plot_anchors",
    "plot_around_summaries",
    "plot_before_after",
    "plot_bill",
    "plot_breakdown",
    "plot_cache_decay",
    "plot_causes",
    "plot_compare",
    "plot_context_costs",
    "plot_conversation",
    "plot_dump_bytes",
    "plot_finding",
    "plot_handoff_scores",
    "plot_hit_by_length",
    "plot_hit_by_position",
    "plot_length_cuts",
    "plot_plan",
    "plot_prefix_experiments",
    "plot_prompt_parts",
    "plot_pruning",
    "plot_share_by_day",
    "plot_slow_start",
    "plot_start_items",
    "plot_summary",
    "plot_summary_cost",
    "plot_summary_policies",
    "plot_sweep",
    "plot_think_by_position",
    "plot_think_shares",
    "plot_tool_costs",
    "plot_triggers",
    "plot_ui_dumps",
    "plot_unused_tools",
    "prefix_experiments",
    "prompt_parts",
    "prune",
    "pruning",
    "pruning_finding",
    "save_figure",
    "share",
    "share_by_day",
    "slow_start",
    "stable_first",
    "start_items",
    "summary_cost",
    "summary_dip",
    "summary_policies",
    "sweep",
    "think_blocks",
    "think_by_position",
    "think_shares",
    "thinking_resent",
    "tool_costs",
    "triggers",
    "ui_dumps",
    "unstable_prefix",
    "unused_tools",
    "unused_tools_in",
    "write_report",
    "write_skills",
]


def handoff_sliders(account: Account) -> "HandoffSliders":
    """Sliders for the hand-off thresholds, for a notebook. They need the `lab` extra.

    Parameters
    ----------
    account : Account

    Returns
    -------
    HandoffSliders
        It shows the sliders, with each chat's verdict following them. Its `account` is the history
        under their present values, and `save()` writes those to acb.toml.

    Examples
    --------
    >>> sliders = acb.handoff_sliders(account)
    >>> sliders.account.settings.window_high == account.settings.window_high
    True
    """
    from acb.notebook.sliders import HandoffSliders

    return HandoffSliders(Diagnosed.of(account))
