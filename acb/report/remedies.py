"""What to do about a loss, in the words of the agent that it happened in."""

import pandas as pd

from acb.account import Account
from acb.agents import agent_of, version_number
from acb.diagnosis.blame import newest_version
from acb.lab.offers import HOUR_VARIABLE_SINCE, TTL_SETTINGS_SINCE
from acb.lab.plan import plan
from acb.providers import MINUTE
from acb.words import catalogue, literal


def in_its_words(account: Account, table: str, names: list[str], source: str, **values: object) -> str:
    """The first of these entries that there is. One named <name>_<source> replaces the general one."""
    keys = [f"{table}.{name}{own}" for name in names for own in (f"_{source}", "")]
    return account.say(next(key for key in keys if key in catalogue()), **values)


def _newest(account: Account) -> tuple[int, ...]:
    return newest_version(account.whole().requests, "claude_code")


def _lifetime_setting(account: Account, loss: pd.Series) -> str:
    if loss.source != "claude_code":
        return in_its_words(account, "longer", ["setting"], loss.source)
    newest = account.remember(_newest)
    setting = literal(f'"{"subagentPromptCacheTtl" if loss.subagent else "promptCacheTtl"}": "1h"')
    if not newest or newest >= version_number(TTL_SETTINGS_SINCE):
        return account.say("longer.in_settings", setting=setting)
    if not loss.subagent and newest >= version_number(HOUR_VARIABLE_SINCE):
        return account.say("longer.variable", setting=literal("ENABLE_PROMPT_CACHING_1H=1"))
    return account.say("longer.after_upgrade", setting=setting, version=TTL_SETTINGS_SINCE)


def _is_longer_lifetime(changes: pd.DataFrame, loss: pd.Series) -> pd.Series:
    own = ["lifetime_minutes", f"{'subagent' if loss.subagent else 'main'}_lifetime_minutes"]
    minutes: float = loss.longer / MINUTE
    return changes.action.isin(own) & changes["source"].isin([loss.source]) & changes["value"].isin([minutes])


def _for_expiry(account: Account, loss: pd.Series) -> str:
    """A longer lifetime is advised only where the plan advises it."""
    if loss.coverable:
        found = plan(account)
        loses = (_is_longer_lifetime(found.rejected, loss) & (found.rejected.saving <= 0)).any()
        if _is_longer_lifetime(found.steps, loss).any():
            key = "remedy.expired"
        else:
            key = "remedy.expired_unsure" if loss.can_act and not loses else "remedy.expired_dearer"
        return account.say(key, setting=_lifetime_setting(account, loss))
    return account.say("remedy.expired_anyway" if agent_of(loss.source).remedies else "remedy.expired_fixed")


def _for_bug(account: Account, loss: pd.Series) -> str:
    bug = next((bug for bug in agent_of(loss.source).bugs if bug.name == loss.bug), None)
    if bug is None:
        return ""
    newest, about = account.remember(_newest), {"what": account.say(f"bug.{bug.name}"), "fixed": bug.fixed}
    if newest >= version_number(bug.fixed):
        return account.say("bug.mended", version=literal(loss.version), **about)
    return account.say("bug.upgrade", version=".".join(map(str, newest)), **about)


def remedy(account: Account, loss: pd.Series) -> str:
    """For one diagnosed request."""
    if loss.cause == "expired":
        advice = _for_expiry(account, loss)
    elif loss.can_act and loss.bug == "resume" and loss.rule != "went_back":
        advice = ""  # the upgrade is the remedy
    elif loss.can_act or loss.cause not in ("prefix_changed", "history_rewritten", "model_switch"):
        advice = in_its_words(account, "remedy", [loss.rule, loss.cause], loss.source)
    else:
        advice = in_its_words(account, "by_agent", [loss.rule, "change"], loss.source)
    return account.say("space").join(filter(None, [advice, _for_bug(account, loss)]))
