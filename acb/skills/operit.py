"""What acb takes from the Skills to open and read Operit's database."""

from acb_gauge.backup import (
    DAILY_NAME,
    STAMP,
    ZIP_ERRORS,
    is_backup,
    newest,
    open_database,
    open_member,
    snapshot_time,
)
from acb_gauge.database import Chat, Message, check_schema, columns, read_chats, read_messages
from acb_gauge.markup import attribute, pieces, steps, tool_name
from acb_gauge.phone import OPERIT, Source, app_file, find_source, source_line, use_time_zone
from acb_gauge.sections import as_markup
from acb_gauge.turns import (
    ALWAYS_REPORT,
    ON_PHONE,
    TOGETHER_MS,
    ended_at,
    guessed_turns,
    hit_rates,
    paid_turns,
    provider_type,
    started_at,
    turn_key,
)

DOWNLOADS = OPERIT.parent

__all__ = [
    "ALWAYS_REPORT",
    "Chat",
    "DAILY_NAME",
    "DOWNLOADS",
    "Message",
    "ON_PHONE",
    "OPERIT",
    "STAMP",
    "Source",
    "TOGETHER_MS",
    "ZIP_ERRORS",
    "app_file",
    "as_markup",
    "attribute",
    "check_schema",
    "columns",
    "ended_at",
    "find_source",
    "guessed_turns",
    "hit_rates",
    "is_backup",
    "newest",
    "open_database",
    "open_member",
    "paid_turns",
    "pieces",
    "provider_type",
    "read_chats",
    "read_messages",
    "snapshot_time",
    "source_line",
    "started_at",
    "steps",
    "tool_name",
    "turn_key",
    "use_time_zone",
]
