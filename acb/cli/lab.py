"""The commands that try a change."""

from typing import Any

import click

from acb.cli.shared import history, load_account, options, print_json
from acb.lab.remedies import REMEDIES, Remedy
from acb_gauge.errors import InputError


def _option(remedy: Remedy) -> Any:
    value: dict[str, Any] = {"type": float if remedy.unit == "MINUTES" else int, "metavar": remedy.unit}
    return click.option(remedy.flag, remedy.name, help=remedy.help, **(value if remedy.unit else {"is_flag": True}))


@click.command()
@history
@options(*map(_option, REMEDIES.values()))
@click.option("--agent", metavar="SOURCE", help="Of several histories, change only this one, such as codex.")
def whatif(as_json: bool, **given: Any) -> None:
    """Print the plan, or replay a policy of your own."""
    from acb.report.plan import plan_json
    from acb.report.terminal import print_blocks
    from acb.report.whatif import whatif

    policy = {name: given.pop(name) for name in (*REMEDIES, "agent")}
    wants_plan = all(value is None or value is False for name, value in policy.items() if name != "agent")
    account = load_account(usage_only=True, **given)
    if wants_plan and policy["agent"]:
        account = account.where(source=policy["agent"])
    result = whatif(account, **policy)
    if result.table.empty:
        raise InputError(result.text)
    if not as_json:
        return print_blocks(result.blocks)
    backtest = {"hit_rate_error": result.hit_rate_error, "cost_error": result.cost_error, "good": result.backtest_good}
    about: dict[str, Any] = {
        "backtest": backtest,
        "policy": policy,
        "currency": account.settings.currency,
        "text": result.text,
    }
    about |= {name: getattr(result, name) for name in ("saving", "share", "low", "high")}
    about |= {"plan": plan_json(account)} if wants_plan else {}
    return print_json(result.table.to_dict("index") | about)
