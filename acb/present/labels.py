"""The words for values that the text, the plots and the notebooks all show."""

from acb.readers.row_types import INSTRUCTIONS, SKILL_LISTING, SYSTEM_PROMPT
from acb.words import phrase

BILL_PARTS = {
    "cache_reads": phrase("read from the cache"),
    "new_content": phrase("new content"),
    "cold_starts": phrase("chats' first requests"),
    "lost_tokens": phrase("sent again after a miss"),
    "side_calls": phrase("calls outside the chats"),
    "output": phrase("output"),
    "unlogged_output": phrase("uncounted output (estimated)"),
    "unsplit_input": phrase("other input"),
    "by_request": phrase("by the request"),
    "exported": phrase("an export's requests, not split"),
}
HELD = {
    "tools": phrase("tool results"),
    "start": phrase("what chats start with"),
    "summary": phrase("summaries and cut-down history"),
    "output": phrase("the model's own output"),
    "tool": phrase("{name} results"),
    "user": phrase("your words"),
    "notice": phrase("the agent's notices"),
    "inherited": phrase("history from a missing log"),
    "other": phrase("not shown by the log"),
}
# Of one conversation's prompts.
PART_LAYERS = {
    "prefix": phrase("what the chat started with"),
    "inherited": HELD["inherited"],
    "summary": phrase("summary"),
    "user": HELD["user"],
    "notice": HELD["notice"],
    "output": HELD["output"],
    "reply": phrase("replies"),
    "thinking": phrase("thinking"),
    "tool_call": phrase("tool calls"),
    "tool_result": HELD["tools"],
    "other": HELD["other"],
}
# The row of a breakdown that has no name.
NOT_LOGGED = phrase("(not logged)")
NO_GROUP = {"conversation": phrase("(in none)"), "tool": phrase("all the rest")}
# By the kinds in `start_items`.
ITEMS = {
    "system": phrase("system prompt"),
    "tool": phrase("tool"),
    "mcp": phrase("MCP server"),
    "skill": phrase("Skill"),
    "agent": phrase("subagent type"),
    "memory": phrase("memory file"),
    "hook": phrase("hook"),
    "unknown": phrase("not itemised by the log"),
}
# The items whose names are the readers' own.
OUR_ITEMS = {
    "": ITEMS["unknown"],
    SYSTEM_PROMPT: ITEMS["system"],
    SKILL_LISTING: phrase("the list of Skills"),
    INSTRUCTIONS: phrase("the agent's other instructions"),
}
BANDS = {
    "short": phrase("short"),
    "medium": phrase("medium"),
    "long": phrase("long"),
}
# By the kinds in `account.skipped`: what reading left out or corrected.
SKIPPED = {
    "unreadable_lines": phrase("Skipped {count:,} torn or unreadable {count:line/lines}."),
    "impossible_rows": phrase(
        "Left out {count:,} impossible {count:row/rows} (a negative count, more cached than sent, "
        "or no valid time). In a usage table, prompt_tokens must include the cached part."
    ),
    "damaged_files": phrase(
        "{count:,} packed {count:file is/files are} damaged, and read up to the damage."
    ),
    "calls_without_usage": phrase(
        "{count:,} {count:call was/calls were} logged without usage, and not counted."
    ),
    "duplicate_rows": phrase(
        "Left out {count:,} exact {count:duplicate/duplicates} of another row. If such rows are "
        "separate requests, add a column that tells them apart, such as seq."
    ),
    "absent_subagents": phrase(
        "{count:,} {count:subagent ran whose log is/subagents ran whose logs are} not among these "
        "files, so the true cost is higher."
    ),
    "unlogged_tokens": phrase(
        "Claude Code's own total has {count:,} prompt tokens more than these logs show. Those "
        "calls are not counted here, so the true cost is higher."
    ),
    "counted_twice": phrase(
        "Your gateway counts cached tokens in input_tokens as well, so the log has them twice. "
        "This is corrected in {count:,} {count:request/requests}. Check that the gateway does not "
        "bill them twice."
    ),
    "maybe_counted_twice": phrase(
        "In {count:,} {count:request/requests}, a gateway may have counted cached tokens in "
        "input_tokens as well. The log cannot settle it, so nothing is corrected: the true hit "
        "rate may be higher, and the cost lower."
    ),
    "repeated_requests": phrase(
        "{count:,} {count:line repeats/lines repeat} a request, as a fork does. Each request "
        "counts once."
    ),
    "people_as_one": phrase(
        "This file holds {count:,} people, who are taken here as one. acb study keeps them apart."
    ),
    "unread_sessions": phrase(
        "The database holds messages of {count:,} {count:chat that was/chats that were} not read, "
        "so the true cost may be higher. Its list of chats leaves {count:it/them} out, or is in a "
        "newer format than acb knows."
    ),
}
# By the kinds in `Answer.spending`.
SPENT = {
    "start": phrase("re-reading what each chat starts with"),
    "summary": phrase("re-reading summaries and cut-down history"),
    "output": phrase("re-reading the model's own output"),
    "tool": phrase("re-reading {tool} results"),
    "user": phrase("re-reading your words"),
    "notice": phrase("re-reading the agent's notices"),
    "inherited": phrase("re-reading history from a missing log"),
    "other": phrase("prompt text that the log does not identify"),
    "replies": phrase("writing the replies"),
    "side_calls": phrase("calls outside the chats"),
    "by_request": phrase("requests billed one by one"),
    "exported": phrase("an export's requests, not split"),
}
