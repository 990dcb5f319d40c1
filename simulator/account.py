"""Play a scenario through the cache model, and store it as Operit would.

Cached counts come only from the model.
"""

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
SECOND = 1000
HOUR = 3600 * SECOND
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
    """With a `context_length` it summarises as the app does, else at the published size."""

    def __init__(self, seed: int, context_length: int | None = None) -> None:
        self.random = Random(seed)
        self.now = START
        self.context_length = context_length
        self.backup = Backup()
        self.cache = PrefixCache()
        self.names = itertools.count()  # a part of a prompt gets a new one whenever it is rewritten

    def pay(
        self, prompt: Prompt, output: int, model: str, at: int, reported: bool = True
    ) -> tuple[int, int, int]:
        """Send a request. Returns its prompt, cached and output tokens, as the app sums them."""
        size = sum(tokens for _, tokens in prompt)
        cached = self.cache.send(prompt, at / SECOND, scope=model)
        self.backup.add_request(
            at,
            size,
            cached if reported else None,
            output,
            model,
            "DEEPSEEK" if reported else "OPENAI_GENERIC",
        )
        return size, cached if reported else 0, output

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
        self.world = world
        self.random = world.random
        self.chat = chat
        self.title = title
        self.lang = lang
        self.folder = folder
        self.things = things
        self.id = str(uuid.UUID(int=self.random.getrandbits(128), version=4))
        self.model = "relay-chat" if chat.fault == "unreported" else "deepseek-flash"
        self.card = -1  # the names by which the cache knows the character card and the history
        self.history = next(world.names)
        self.tokens = 0  # of the history
        self.counted = 0  # the app's own count of those tokens
        self.order = itertools.count()
        self.answered_at = 0
        self.input_total = 0
        self.output_total = 0

    def text(self, kind: str, tokens: float) -> str:
        return write(self.random, kind, self.lang, self.things, tokens)

    def window(self) -> int:
        """The size that the summary trigger goes by."""
        if self.world.context_length:
            return APP_PREFIX[self.lang] + self.counted
        return PREFIX + self.tokens

    def is_full(self) -> bool:
        length = self.world.context_length
        return self.window() >= (0.7 * 1024 * length if length else SUMMARY_AT)

    def grow(self, text: str) -> None:
        self.tokens += estimate_tokens(text)
        self.counted += app_count(text)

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

    def tag(self) -> str:
        """The app ends the name of a tool's tag in a few random characters."""
        return "".join(self.random.choices("abcdXYZ01289", k=4))

    def tool_round(self, writes: bool, tokens: float) -> tuple[str, str]:
        path = f"/sdcard/Documents/{self.folder}/part_{self.random.randint(1, 9)}.py"
        tool = "read_file"
        given = f'<param name="path">{path}</param>'
        status = "success"
        body = self.text("file", tokens)
        if self.folder in ("shopping", "notify") and self.random.random() < 0.6:
            page = self.random.choice(PAGES)
            tool = "Automatic_ui_base:get_page_info"
            given = ""
            body = f"Current Application: org.example.demo\n\nUI Elements:\n{page}"
        elif writes:
            tool = "write_file"
            given += f'<param name="content">{body}</param>'
            body = f"Wrote {path}"
        elif self.random.random() < 0.04:
            status = "error"
            body = f"<error>No such file: {path}</error>"
        call = self.tag()
        result = self.tag()
        answer = (
            f'<tool_result_{result} name="{tool}" '
            f'status="{status}"><content>{body}</content></tool_result_{result}>'
        )
        return f'<tool_{call} name="{tool}">{given}</tool_{call}>', answer

    def summarise(self, at: int, tokens: float) -> str:
        """The summarising call has its own system prompt, so it shares no prefix with the chat."""
        summary = self.text("summary", tokens)
        # The app itself adds the rest, which is a replay of the dialogue.
        written = estimate_tokens(summary) // 4
        self.world.pay([(next(self.world.names), 600 + self.tokens)], written, self.model, at)
        return summary

    def restart(self, tokens: int, counted: int) -> None:
        self.history = next(self.world.names)
        self.tokens = tokens
        self.counted = counted

    def answer(self, asked: str, rounds: int, think_share: float, may_summarise: bool) -> int:
        """One turn. Returns the tool rounds that are left if a summary cut it short, else -1."""
        world = self.world
        reported = self.chat.fault != "unreported"
        sent_at = world.now
        content = ""
        paid = []
        left = -1
        for step in range(rounds + 1):
            size = self.chat.step_tokens * (1 - think_share) * self.random.uniform(0.4, 1.6)
            writes = step == rounds - 1 and self.random.random() < 0.4
            if step < rounds:
                said, result = self.tool_round(writes, size)
            else:
                said = self.text("reply", self.chat.reply_tokens)
                result = ""
            thinking = self.text(
                "think", len(said + result) * think_share / (1 - think_share) / 3.7
            )
            if thinking:
                said = f"<think>{thinking}</think>{said}"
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
        self.answered_at = sent_at + 5
        self.input_total += sent
        self.output_total += output
        self.store("ai", content, self.answered_at, completedAt=world.now, **columns)
        return left

    def plant_fault(self, turn: int) -> None:
        """A clock changes the prefix at every turn. Any other fault comes once, half-way."""
        fault = self.chat.fault
        if fault != "prefix_changed" and turn != self.chat.turns // 2:
            return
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
        asked = self.text("user", 20)
        rounds = self.random.choice(self.chat.tool_rounds)
        think_share = THINK_SHARES[3 * turn // self.chat.turns] if self.chat.turns >= 9 else 0.15
        if self.chat.think_share is not None:
            think_share = self.chat.think_share
        if turn == 0:  # the call that writes the title
            world.pay(
                [(next(world.names), 180 + estimate_tokens(asked))],
                12,
                "deepseek-flash",
                world.now + 20,
            )
        before = self.tokens
        counted = self.counted
        place = (self.answered_at + world.now - 40) // 2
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
            "inputTokens": self.input_total,
            "outputTokens": self.output_total,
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
