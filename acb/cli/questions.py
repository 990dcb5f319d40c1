"""The commands that read a history."""

from pathlib import Path
from typing import Any

import click

from acb.cli.options import PATH, history, load_account, options, print_json
from acb.diagnosis.causes import CAUSES, TRIGGERS
from acb.replay.remedies import REMEDIES, Remedy
from acb.skills import InputError
from acb.stats.groups import BY

FIX_DATE = click.option(
    "--fix-date", metavar="DATE", help="Did it pay? Price what came since this day the old way."
)


@click.command()
@history
@click.option(
    "--by", type=click.Choice(list(BY), case_sensitive=False), help="Split the bill by this."
)
@FIX_DATE
@click.option(
    "--details",
    is_flag=True,
    help="Give the whole answer, with no title, project, path or private name.",
)
def check(as_json: bool, by: str | None, details: bool, **given: Any) -> None:
    """Give the cost, the best change, what the money went on, and the cache's health."""
    # Operit keeps its tool calls in the messages' text, which is slow to read.
    account = load_account(usage_only=by != "tool", private=not details, **given)
    from acb.answer.sharing import shared
    from acb.present.text import check, notes
    from acb.present.text.terminal import print_blocks

    if details:
        account = shared(account)
    if as_json:
        values = check.as_json(account, by, not details)
        if details:
            values["details"] = notes.details(account)
        return print_json(values)
    if by:
        blocks = check.split_by(account, by, not details)
    elif details:
        blocks = [block for section in check.sections(account).values() for block in section]
    else:
        blocks = check.first_screen(
            account,
            footer=account.say(
                "More: add --details, --by tool or --by day; or put why, whatif or report in "
                "place of check."
            ),
        )
    if details:
        blocks = [*blocks, *notes.detail_blocks(account)]
    return print_blocks(blocks)


@click.command()
@history
@click.option(
    "--top",
    type=click.IntRange(1),
    default=5,
    show_default=True,
    metavar="N",
    help="How many misses.",
)
def why(as_json: bool, top: int, **given: Any) -> None:
    """Explain the costliest misses, one by one."""
    account = load_account(usage_only=True, **given)
    from acb.present.text.terminal import print_blocks
    from acb.present.text.why import why_blocks, why_json

    if as_json:
        print_json(why_json(account, top))
    else:
        print_blocks(why_blocks(account, top))


@click.command()
@history
@click.option("--out", type=PATH, default="report", show_default=True, help="The folder to write.")
@click.option("--page", is_flag=True, help="Write only report.html and issue.md.")
@click.option(
    "--titles", is_flag=True, help="Include titles, projects and your own names. They are private."
)
@FIX_DATE
@click.option("--screens", type=PATH, help="A folder of your UI dumps, for the figures on pruning.")
@click.option(
    "--cause",
    type=click.Choice([name for name, cause in CAUSES.items() if cause.is_loss]),
    help="Make issue.md about losses with this cause.",
)
@click.option(
    "--trigger", type=click.Choice(list(TRIGGERS)), help="Make it about losses after this event."
)
@click.option("--request-ids", is_flag=True, help="Give the provider's request ids in issue.md.")
def report(
    as_json: bool,
    out: Path,
    page: bool,
    titles: bool,
    screens: Path | None,
    cause: str | None,
    trigger: str | None,
    request_ids: bool,
    **given: Any,
) -> None:
    """Write report.html, issue.md and the figures, ready to share."""
    account = load_account(usage_only=False, **given)
    from acb.answer.defect import Topic
    from acb.answer.sharing import shared
    from acb.present.export.report import ids_of, replace_report
    from acb.present.text.terminal import print_blocks
    from acb.present.text.written import conversation_key, written_blocks

    to_share = shared(account, titles)
    topic = Topic(cause, trigger)
    ids = ids_of(account) if request_ids else None
    files = replace_report(to_share, out.expanduser(), screens, page, topic=topic, ids=ids)
    if as_json:
        print_json(
            {
                "files": list(map(str, files)),
                "conversations": conversation_key(account),
                "names": to_share.real_names,
            }
        )
    else:
        print_blocks(written_blocks(account, to_share, files, topic))


def _option(remedy: Remedy) -> Any:
    if not remedy.unit:
        return click.option(remedy.flag, remedy.name, help=remedy.help, is_flag=True)
    kind = float if remedy.unit == "MINUTES" else int
    return click.option(remedy.flag, remedy.name, help=remedy.help, type=kind, metavar=remedy.unit)


@click.command()
@history
@options(*map(_option, REMEDIES.values()))
@click.option(
    "--agent", metavar="SOURCE", help="Of several histories, change only this one, such as codex."
)
def whatif(as_json: bool, **given: Any) -> None:
    """Print the plan, or replay a policy of your own."""
    from acb.answer import Answer
    from acb.present.text.steps import plan_json
    from acb.present.text.terminal import print_blocks
    from acb.present.text.whatif import whatif

    policy = {name: given.pop(name) for name in (*REMEDIES, "agent")}
    wants_plan = all(policy[name] is None or policy[name] is False for name in REMEDIES)
    account = load_account(usage_only=True, **given)
    if wants_plan and policy["agent"]:
        account = Answer.of(account.where(source=policy["agent"]))
    result = whatif(account, **policy)
    if result.table.empty:
        raise InputError(result.text)
    if not as_json:
        return print_blocks(result.blocks)
    backtest = {
        "hit_rate_error": result.hit_rate_error,
        "cost_error": result.cost_error,
        "good": result.backtest_good,
    }
    values: dict[str, Any] = {
        **{str(run): row for run, row in result.table.to_dict("index").items()},
        "backtest": backtest,
        "policy": policy,
        "currency": account.settings.currency,
        "text": result.text,
        "saving": result.saving,
        "saving_30_days": result.saving_30_days,
        "share": result.share,
        "low": result.low,
        "high": result.high,
        "setting": result.setting,
        "followed": result.followed,
    }
    if wants_plan:
        values["plan"] = plan_json(account)
    return print_json(values)
