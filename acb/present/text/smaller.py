"""What a cap on results, a shorter start, or dropping the unused takes out, in words."""

from collections.abc import Iterator

from acb.account import Account
from acb.answer.comparison import Comparison
from acb.present.text import Table
from acb.present.text.clauses import listed, source_name, tabulate
from acb.replay.policy import Policy
from acb.replay.runs import Replay
from acb.replay.unused import ENOUGH_CHATS
from acb.words import literal, phrase

NAMED_TOOLS = 5
LONGEST_NAME = 40  # characters
KINDS = {
    "tool": phrase("tool {name}"),
    "mcp": phrase("MCP server {name}"),
    "skill": phrase("Skill {name}"),
    "agent": phrase("subagent type {name}"),
}


def _cap_note(account: Account, replay: Replay, cap: float) -> str:
    agent = source_name(account, replay.source)
    if not replay.agent.cuts:
        return account.say(
            "{agent}: we know of no setting that caps its tool results, so nothing changes.",
            agent=agent,
        )
    if replay.results.empty:
        return account.say("{agent}: this history gives no tool result's size.", agent=agent)
    cut = replay.cut_in_view(cap)
    if cut.empty:
        return account.say(
            "{agent}: that cap would cut no result of the tools that have such a setting.",
            agent=agent,
        )
    return account.say(
        "{agent}: it cuts {count:,} {count:result/results}, of {tools}. The range runs from every "
        "second one being read whole after all, with one more request, to none. One in four is "
        "our assumption: no log shows it.",
        agent=agent,
        count=len(cut),
        tools=listed(account, map(literal, cut.tool.value_counts().index[:NAMED_TOOLS])),
    )


def why_not_dropped(account: Account, replay: Replay) -> str:
    """Why the plan does not try to switch off what is unused. "" if it does. It names no item."""
    unused = replay.unused
    if unused.offered.empty:
        english = phrase(
            "{agent}: the log does not list the tools, Skills and servers that its chats were "
            "offered, so it cannot show what is unused."
        )
    elif unused.items.empty:
        english = phrase(
            "{agent}: there is nothing to switch off. Each item in the log is used, needed or "
            "tiny, or we have tried no setting that removes it."
        )
    elif not unused.is_sure:
        english = phrase(
            "{agent}: {count:,} {count:item was/items were} never used, but offered in at most "
            "{chats:,} {chats:chat/chats}. The plan advises switching an item off only from "
            "{enough} chats."
        )
    else:
        return ""
    return account.say(
        english,
        agent=source_name(account, replay.source),
        count=len(unused.items),
        chats=max(unused.items.chats, default=0),
        enough=ENOUGH_CHATS,
    )


def _unused_notes(account: Account, replay: Replay) -> Iterator[str]:
    """What stays in the prompt, and why."""
    unused = replay.unused
    agent = source_name(account, replay.source)
    if why := why_not_dropped(account, replay):
        yield why
    if unused.too_new:
        yield account.say(
            "{agent}: {count:,} more unused {count:item stays/items stay}, since fewer than "
            "{enough} chats were offered {count:it/them}.",
            agent=agent,
            count=unused.too_new,
            enough=ENOUGH_CHATS,
        )
    if unused.without_setting:
        yield account.say(
            "{agent}: {count:,} unused {count:item stays/items stay}, since we have tried no "
            "setting that removes {count:it/them}.",
            agent=agent,
            count=unused.without_setting,
        )
    for tokens in unused.skills_as_a_whole.tokens:
        yield account.say(
            "{agent}: the log sizes the Skills only as a whole, at {tokens:,.0f} tokens, so none "
            "is switched off here. --trim-start prices a shorter list.",
            agent=agent,
            tokens=tokens,
        )
    if not unused.offered.empty and not unused.has_definitions:
        yield account.say(
            "{agent}: the log lacks the definitions of its built-in tools, so those are not "
            "counted.",
            agent=agent,
        )


def nothing_to_drop(found: Comparison) -> bool:
    """Whether the policy only drops the unused, and the logs show no such item."""
    is_only_dropping = found.policy == Policy(drop_unused=True)
    return is_only_dropping and all(replay.unused.items.empty for replay in found.changed)


def unused_tables(account: Account, found: Comparison) -> Iterator[Table]:
    """What the policy switches off. The names are private."""
    for replay in found.changed if found.policy.drop_unused else []:
        items = replay.unused.items
        if items.empty:
            continue
        names = [
            account.say(KINDS[kind], name=literal(name, LONGEST_NAME))
            for kind, name in zip(items.kind, items["name"], strict=True)
        ]
        header = phrase("Offered and never used|tokens|chats")
        yield from tabulate(account, header, names, items.tokens.astype("int64"), items.chats)


def smaller_notes(account: Account, found: Comparison) -> Iterator[str]:
    policy = found.policy
    for replay in found.changed:
        if policy.caps_results:
            yield _cap_note(account, replay, policy.cap_results)
        if policy.drop_unused:
            yield from _unused_notes(account, replay)
    if policy.trim_start:
        yield account.say("Every chat is taken to start with that much less, subagents too.")
    if found.short_starts:
        yield account.say(
            "{number:,} {number:chat starts/chats start} with less than that, so only the whole "
            "start is taken out there. Try a smaller size.",
            number=found.short_starts,
        )
