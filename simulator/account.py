"""Play a scenario through the cache model, and store it as Operit would. Cached counts come only
from the model."""

import itertools
import re
import uuid
from dataclasses import dataclass
from random import Random
from typing import Any

from acb.replay.ideal_cache import PrefixCache, Prompt
from acb.screens import text_tree
from acb_gauge.tokens import estimate_tokens
from simulator.backup import Backup
from simulator.screens import screens
from simulator.text import TOPICS, write

PREFIX = 5900
APP_PREFIX = {"en": 5600, "zh": 9000}  # as the app counts it
SUMMARY_AT = 45_900
SUMMARY_TOKENS = 5600
START = 1_793_500_000_000  # 1 November 2026
CLOCK_AT = 900  # where a character card puts its clock
SECOND, HOUR = 1000, 3_600_000
THINK_SHARES = (0.0, 0.26, 0.66)  # by third of a longer conversation
PAGES = [text_tree(dump) for name, dump in screens().items() if name != "login"]


@dataclass(frozen=True)
class Chat:
    turns: int
    tool_rounds: tuple[int, ...] = (0, 1, 2, 3, 4)  # each turn draws one
    step_tokens: int = 1500  # what a tool round adds, thinking included
    reply_tokens: int = 120
    fault: str = ""
    hours_before: float = 30
    think_share: float | None = None  # by default it grows as in the published account


def app_count(text: str) -> int:
    """The app's rule, written apart from acb's copy of it so that each can test the other."""
    text = re.sub("<think>.*?</think>", "", text, flags=re.S)
    return int(sum(1.5 if "\u4e00" <= character <= "\u9fff" else 0.25 for character in text))


class Simulation:
    """With a `context_length` it summarises as the app does. Without, at the published account's
    size in tokens."""

    def __init__(self, seed: int, context_length: int | None = None) -> None:
        self.random, self.now, self.context_length = Random(seed), START, context_length
        self.backup, self.cache, self.names = Backup(), PrefixCache(), itertools.count()

    def pay(
        self, prompt: Prompt, output: int, model: str, at: int, reported: bool = True
    ) -> tuple[int, int, int]:
        size, cached = (
            sum(tokens for _, tokens in prompt),
            self.cache.send(prompt, at / SECOND, scope=model),
        )
        self.backup.add_request(
            at,
            size,
            cached if reported else None,
            output,
            model,
            "DEEPSEEK" if reported else "OPENAI_GENERIC",
        )
        return size, cached * reported, output

    def play(self, chats: list[Chat]) -> Backup:
        for chat, topic in zip(chats, itertools.cycle(TOPICS)):
            self.now += round(chat.hours_before * HOUR)
            Conversation(self, chat, *topic).play()
        return self.backup


class Conversation:
    def __init__(
        self,
        world: Simulation,
        chat: Chat,
        title: str,
        lang: str,
        folder: str,
        things: tuple[str, ...],
    ) -> None:
        self.world, self.random, self.chat = world, world.random, chat
        self.title, self.lang, self.folder, self.things = title, lang, folder, things
        self.id = str(uuid.UUID(int=self.random.getrandbits(128), version=4))
        self.model = "relay-chat" if chat.fault == "unreported" else "deepseek-flash"
        self.card, self.history, self.tokens = -1, next(world.names), 0
        self.counted = 0  # the app's own count of those tokens
        self.order, self.answered_at, self.totals = itertools.count(), 0, [0, 0]

    def text(self, kind: str, tokens: float) -> str:
        return write(self.random, kind, self.lang, self.things, tokens)

    def window(self) -> int:
        """The size that the summary trigger goes by."""
        return (
            APP_PREFIX[self.lang] + self.counted
            if self.world.context_length
            else PREFIX + self.tokens
        )

    def is_full(self) -> bool:
        return self.window() >= (
            0.7 * 1024 * length if (length := self.world.context_length) else SUMMARY_AT
        )

    def grow(self, text: str) -> None:
        self.tokens, self.counted = (
            self.tokens + estimate_tokens(text),
            self.counted + app_count(text),
        )

    def store(self, sender: str, content: str, timestamp: int, **columns: Any) -> None:
        role = {"user": "user", "ai": "Operit", "summary": "system"}[sender]
        row = {
            "chatId": self.id,
            "sender": sender,
            "content": content,
            "timestamp": timestamp,
            "roleName": role,
        }
        self.world.backup.add("messages", orderIndex=next(self.order), **row, **columns)

    def tool_round(self, writes: bool, tokens: float) -> tuple[str, str]:
        path = f"/sdcard/Documents/{self.folder}/part_{self.random.randint(1, 9)}.py"
        tool, given, status, body = (
            "read_file",
            f'<param name="path">{path}</param>',
            "success",
            self.text("file", tokens),
        )
        if self.folder in ("shopping", "notify") and self.random.random() < 0.6:
            page = self.random.choice(PAGES)
            tool, given, body = (
                "Automatic_ui_base:get_page_info",
                "",
                f"Current Application: org.example.demo\n\nUI Elements:\n{page}",
            )
        elif writes:
            tool, given, body = (
                "write_file",
                f'{given}<param name="content">{body}</param>',
                f"Wrote {path}",
            )
        elif self.random.random() < 0.04:
            status, body = "error", f"<error>No such file: {path}</error>"
        call, result = ("".join(self.random.choices("abcdXYZ01289", k=4)) for _ in range(2))
        answer = (
            f'<tool_result_{result} name="{tool}" '
            f'status="{status}"><content>{body}</content></tool_result_{result}>'
        )
        return f'<tool_{call} name="{tool}">{given}</tool_{call}>', answer

    def summarise(self, at: int, tokens: float) -> str:
        """The summarising call has its own system prompt, so it shares no prefix with the chat."""
        summary = self.text("summary", tokens)
        written = (
            estimate_tokens(summary) // 4
        )  # the app itself adds the rest, a replay of the dialogue
        self.world.pay([(next(self.world.names), 600 + self.tokens)], written, self.model, at)
        return summary

    def restart(self, tokens: int, counted: int) -> None:
        self.history, self.tokens, self.counted = next(self.world.names), tokens, counted

    def answer(self, asked: str, rounds: int, think_share: float, may_summarise: bool) -> int:
        """One turn. Returns the tool rounds that are left if a summary cut it short, else -1."""
        world, reported = self.world, self.chat.fault != "unreported"
        sent_at, content, paid, left = world.now, "", [], -1
        for step in range(rounds + 1):
            size = self.chat.step_tokens * (1 - think_share) * self.random.uniform(0.4, 1.6)
            writes = step == rounds - 1 and self.random.random() < 0.4
            said, result = (
                self.tool_round(writes, size)
                if step < rounds
                else (self.text("reply", self.chat.reply_tokens), "")
            )
            thinking = self.text(
                "think", len(said + result) * think_share / (1 - think_share) / 3.7
            )
            said = (thinking and f"<think>{thinking}</think>") + said
            prompt = [
                ("card", CLOCK_AT),
                (self.card, PREFIX - CLOCK_AT),
                (self.history, self.tokens),
            ]
            paid.append(
                world.pay(prompt, estimate_tokens(said), self.model, world.now + 90, reported)
            )
            world.now += self.random.randint(4, 25) * SECOND
            content += said + result
            self.grow(said + result)
            if may_summarise and step < rounds and self.is_full():
                left = rounds - step - 1
                break
        sent, cached, output = map(sum, zip(*paid, strict=True))
        provider = "DEEPSEEK/default" if reported else "OPENAI_GENERIC/relay"
        counts = {
            "inputTokens": sent,
            "cachedInputTokens": cached,
            "outputTokens": output,
            "sentAt": sent_at,
        }
        columns = counts | {
            "provider": provider,
            "modelName": self.model,
            "waitDurationMs": 900,
            "outputDurationMs": world.now - sent_at - 900,
        }
        if asked:
            self.store("user", asked, sent_at - 40, **columns)
        self.answered_at, self.totals = (
            sent_at + 5,
            [self.totals[0] + sent, self.totals[1] + output],
        )
        self.store("ai", content, self.answered_at, completedAt=world.now, **columns)
        return left

    def plant_fault(self, turn: int) -> None:
        fault = (
            self.chat.fault
            if turn == self.chat.turns // 2 or self.chat.fault == "prefix_changed"
            else ""
        )
        if fault == "prefix_changed":
            self.card = next(self.world.names)
        elif fault == "expired":
            self.world.now += 72 * HOUR
        elif fault == "model_switch":
            self.model = "deepseek-v4-pro"
        elif fault == "history_rewritten":
            self.restart(self.tokens // 2, self.counted // 2)

    def play_turn(self, turn: int) -> None:
        world = self.world
        world.now += self.random.randint(20, 240) * SECOND
        self.plant_fault(turn)
        asked, rounds = self.text("user", 20), self.random.choice(self.chat.tool_rounds)
        think_share = THINK_SHARES[3 * turn // self.chat.turns] if self.chat.turns >= 9 else 0.15
        think_share = think_share if self.chat.think_share is None else self.chat.think_share
        if turn == 0:
            world.pay(
                [(next(world.names), 180 + estimate_tokens(asked))],
                12,
                "deepseek-flash",
                world.now + 20,
            )
        before, counted, place = self.tokens, self.counted, (self.answered_at + world.now - 40) // 2
        # On send, the summary is written in the background while the turn still goes out with the
        # old history.
        summary = self.summarise(world.now + 20, SUMMARY_TOKENS * 0.7) if self.is_full() else ""
        self.grow(asked)
        left = self.answer(asked, rounds, think_share, not summary)
        if summary:
            self.store("summary", summary, place)
            self.restart(
                estimate_tokens(summary) + self.tokens - before,
                app_count(summary) + self.counted - counted,
            )
        while left >= 0:
            summary = self.summarise(world.now + 50, SUMMARY_TOKENS)
            self.store("summary", summary, self.answered_at + 1)
            self.restart(estimate_tokens(summary), app_count(summary))
            world.now += 12 * SECOND
            left = self.answer("", left, think_share, True)

    def play(self) -> None:
        created = self.world.now
        for turn in range(self.chat.turns):
            self.play_turn(turn)
        totals = {
            "inputTokens": self.totals[0],
            "outputTokens": self.totals[1],
            "currentWindowSize": self.window(),
        }
        self.world.backup.add(
            "chats",
            id=self.id,
            title=self.title,
            createdAt=created,
            updatedAt=self.world.now,
            **totals,
        )
