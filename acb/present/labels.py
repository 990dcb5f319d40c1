"""The words for values that the text, the plots and the notebooks all show."""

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
BANDS = {
    "short": phrase("short"),
    "medium": phrase("medium"),
    "long": phrase("long"),
}
