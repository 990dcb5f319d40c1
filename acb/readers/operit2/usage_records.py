"""The table `usage_request_records`, which has a row for each request that was answered."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

from acb.readers.history import History
from acb.readers.operit.ledger import CACHE_BLOCK
from acb.readers.operit.stored_rows import is_sound
from acb.readers.row_types import Request, Usage
from acb.skills.operit import ON_PHONE, Message, guessed_turns, provider_type

QUERY = """
    SELECT createdAtMs, provider, modelName, functionType, source, chatId, inputTokens,
        cachedInputTokens, outputTokens
    FROM usage_request_records ORDER BY createdAtMs, rowid"""
KINDS = (int, str, str, str, str, str, int, int, int)
OF_CHAT = ("CHAT_RESPONSE", "TOOL_RESULT_RESPONSE")
PURPOSES = {"SUMMARY_GENERATION": "summary", "TITLE_GENERATION": "title"}
ON_DEVICE = {*ON_PHONE, "local_model"}
# For these provider types, some builds store only the uncached part as `inputTokens`.
CACHED_APART = {
    "anthropic",
    "anthropic_generic",
    "google",
    "gemini_generic",
    "openai_codex",
    "openai_responses",
    "openai_responses_generic",
}


class Record(NamedTuple):
    request: Request
    chat: str | None
    opens_turn: bool

    def as_message(self) -> Message:
        """An answer of this request alone, which the app does not store."""
        row = self.request
        time = int(row.time)
        return Message(
            id=-1 - row.seq,
            chat=self.chat or "",
            sender="ai",
            timestamp=time,
            order=0,
            variant=0,
            selected_variant=0,
            provider=row.provider or "",
            model=row.model or "",
            prompt=row.prompt_tokens,
            cached=row.cached_tokens or 0,
            output=row.output_tokens or 0,
            sent_at=time,
            ended_at=time,
        )


def _stored_apart(records: Sequence[Record]) -> Sequence[Record]:
    """Of one provider type's rows, those whose input leaves the cached part out.

    More cached than sent shows such a build. A later build shows itself by a read that ends where
    the stored input before it does, though that request had a cached part too.
    """
    rows = [record.as_message() for record in records]
    end = max((place + 1 for place, row in enumerate(rows) if row.cached > row.prompt), default=0)
    last: dict[str, Message] = {}
    for row in rows[end:]:
        before = last.get(row.chat)
        read_grew = before and row.cached > before.cached > CACHE_BLOCK
        if before and read_grew and abs(row.cached - before.prompt) <= CACHE_BLOCK:
            return records[:end]
        last[row.chat] = row
    return records if end else []


def _mark_guesses(records: Sequence[Record]) -> None:
    """Where a server reports no usage, the app stores its own guess, as Operit does.

    It guesses that what it sent before was cached. So a model that never reads is not guessed at.
    """
    rows = [record.as_message() for record in records]
    reading = {(row.provider, row.model) for row in rows if row.cached}
    doubted = [row for row in rows if (row.provider, row.model) in reading]
    guesses = guessed_turns([row for row in doubted if row.provider not in CACHED_APART])
    for record, row in zip(records, rows, strict=True):
        record.request.estimated = row in guesses


def read_records(database: sqlite3.Connection, history: History) -> list[Record]:
    """In order of time, with whole prompts."""
    records: list[Record] = []
    for row in database.execute(QUERY):
        time, provider, model, function, source, chat, prompt, cached, output = row
        if None in (time, prompt):
            history.skipped["unreadable_lines"] += 1
        elif is_sound(row, KINDS, history):
            provider = provider_type(provider or "")
            is_chat = chat and function == "CHAT" and source in OF_CHAT
            request = Request(
                time,
                model,
                *Usage(prompt, None if provider in ON_DEVICE else cached, output),
                seq=len(records),
                purpose="chat" if is_chat else PURPOSES.get(source, "other"),
                for_conversation=None if is_chat else chat or None,
                provider=provider,
            )
            records.append(Record(request, chat or None, source == OF_CHAT[0]))
    for provider in CACHED_APART:
        own = [record for record in records if record.request.provider == provider]
        for record in _stored_apart(own):
            record.request.prompt_tokens += record.request.cached_tokens or 0
    _mark_guesses(records)
    return records
