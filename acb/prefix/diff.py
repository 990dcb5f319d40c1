"""Where two consecutive requests first differ, and what that costs."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

import pandas as pd

from acb.prefix import bodies
from acb.prefix.bodies import Body, Section, read_body
from acb.prefix.volatile import WEEKDAY, volatile
from acb.words import say
from acb_gauge.tokens import estimate_tokens

EXCERPT = 40
ID_LABEL = re.compile(r"(?:(?<![A-Za-z])(?i:(?:[ug]u)?id|nonce|cch)|(?<=[a-z])I[Dd])\W{1,4}$")


@dataclass(frozen=True, repr=False)
class Diff:
    """`tokens_lost` is an estimate: what follows the break, of what the second request could have reused."""

    cause: str
    provider: str
    where: str | None
    before: str | None
    after: str | None
    tokens_lost: int
    remedy: str
    warnings: list[str]
    lang: str

    def __repr__(self) -> str:
        found = (
            []
            if self.cause == "none"
            else [say("diff.found", self.lang, **vars(self)), f"  - {self.before!r}", f"  + {self.after!r}"]
        )
        return "\n".join([*found, self.remedy, *self.warnings])


def _kind_at(text: str, at: int) -> str | None:
    """Whether the text at this place is a timestamp or a random id."""
    text, at = text[max(at - 200, 0) : at + 200], min(at, 200)
    weekdays = (("date", *found.span()) for found in re.finditer(WEEKDAY, text, re.A))
    if kinds := {kind for kind, start, end in (*volatile(text), *weekdays) if start <= at <= end} - {"template"}:
        return "timestamp" if kinds & {"date", "time"} else "random_id"
    word = next((found for found in re.finditer(r"[\w-]+", text, re.A) if found.start() <= at <= found.end()), None)
    if not word:
        return None
    scrambled = len(word[0]) >= 8 and len(re.findall(r"\d[a-zA-Z]", word[0])) >= 2
    return "random_id" if scrambled or ID_LABEL.search(text, 0, word.start()) else None


def _tools_cause(old: str, new: str) -> str | None:
    before, after = (
        [json.dumps(json.loads(line), sort_keys=True) for line in text.split("\n") if line] for text in (old, new)
    )
    return "key_order" if before == after else "tool_order" if sorted(before) == sorted(after) else None


def _cause(old: Sequence[Section], new: Sequence[Section], at: int) -> str:
    """`old` and `new` start at the first section that differs."""
    if old[0].kind == "setting":
        return "settings"
    was, now = old[0].text, new[0].text
    changed = kind if (kind := _kind_at(was, at)) == _kind_at(now, at) else None
    if old[0].kind == "tools":
        return _tools_cause(was, now) or changed or "tools_changed"
    if old[0].kind == "system":
        return changed or "text_changed"
    if "input: {" in was[:at] and sorted(was) == sorted(now):
        return "key_order"
    # Later messages that moved up show that some were dropped, or replaced by a summary.
    kept = SequenceMatcher(None, [part.text for part in old], [part.text for part in new]).find_longest_match()
    if len(new) < len(old) or kept.a > kept.b:
        return "history_dropped"
    return changed or "history_edited"


def _first_break(first: Body, second: Body) -> tuple[str, str | None, str | None, str | None, int]:
    old, new = bodies.sections(first), bodies.sections(second)
    if second.get("previous_response_id"):  # the provider holds the history, so only the new messages are here
        old, new = ([part for part in parts if part.kind != "message"] for parts in (old, new))
    everything = min(bodies.tokens(old), bodies.tokens(new))
    if first.get("model") != second.get("model"):
        return "model", "model", str(first.get("model")), str(second.get("model")), everything
    if bodies.cache_owner(first) != bodies.cache_owner(second):
        return ("user_id", "user_id", str(bodies.cache_owner(first)), str(bodies.cache_owner(second)), everything)
    for index, (was, now) in enumerate(zip(old, new, strict=False)):
        grew = was.kind == "message" and was is old[-1] and now.text.startswith(was.text)
        if was.text != now.text and not grew:
            at = 0 if was.kind == "setting" else len(os.path.commonprefix([was.text, now.text]))
            before, after = (text[max(at - EXCERPT, 0) : at + EXCERPT] for text in (was.text, now.text))
            lost = everything - bodies.tokens(old[:index]) - estimate_tokens(was.text[:at])
            return _cause(old[index:], new[index:], at), was.name, before, after, max(lost, 0)
    return "none", None, None, None, 0


def diff(first: str | Path | Body, second: str | Path | Body, *, lang: str = "en") -> Diff:
    """Compare two request bodies, given as files or dicts. Appending, sampling parameters and headers are no break."""
    old, new = read_body(first), read_body(second)
    cause, where, before, after, lost = _first_break(old, new)
    warnings = [say("diff.held_history", lang)] if new.get("previous_response_id") else []
    if bodies.provider(new) == "anthropic":
        history = [message for message in bodies.messages(new) if message.get("role") != "system"]
        if not bodies.has_cache_markers(new):
            warnings.append(say("diff.no_markers", lang))
        elif len(history) > 1 and not new.get("cache_control") and not bodies.has_cache_markers({"messages": history}):
            warnings.append(say("diff.early_markers", lang))
    return Diff(cause, bodies.provider(new), where, before, after, lost, say(f"diff.{cause}", lang), warnings, lang)


def unused_tools_in(folder: str | Path) -> pd.DataFrame:
    """Tools that a folder of request bodies offers and never calls, with their estimated tokens."""
    steps: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    called = set()
    for body in map(read_body, bodies.body_files(folder)):
        for tool in bodies.tools(body):
            steps[bodies.tool_name(tool)] += 1
            tokens[bodies.tool_name(tool)] += estimate_tokens(json.dumps(tool, ensure_ascii=False))
        for message in bodies.messages(body):
            blocks = message["content"] if isinstance(message.get("content"), list) else []
            called |= {
                bodies.tool_name(item)
                for item in [message, *blocks, *(message.get("tool_calls") or [])]
                if isinstance(item, dict)
            }
    rows = [
        (name, tokens[name] / steps[name], steps[name], total)
        for name, total in tokens.most_common()
        if name not in called
    ]
    return pd.DataFrame(rows, columns=["tool", "tokens_per_step", "steps", "total_tokens"]).set_index("tool")
