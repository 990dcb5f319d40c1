"""Small histories, written out by hand."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import acb
from acb import cli
from simulator.backup import Backup

START = 1_796_083_200  # 2026-12-01 00:00 UTC, a Tuesday, off-peak for an hour
T = 1000 * START
ROUND = {"input": 1, "cached": 0.1, "output": 2}  # per million tokens
WINDOWS = sys.platform == "win32"
needs_links = pytest.mark.skipif(WINDOWS, reason="on Windows, a link needs a privilege")


def chat(*pairs, name="a", start=0, gap=10, **columns):
    """A conversation from (prompt, cached) pairs."""
    times = [START + start + gap * step for step in range(len(pairs))]
    frame = pd.DataFrame(pairs, columns=["prompt_tokens", "cached_tokens"])
    return frame.assign(**{"conversation_id": name, "time": times, "model": "m"} | columns)


def growing(requests, losses=None, start_tokens=20_000, step=1000, **columns):
    """A conversation on a perfect cache, but for `losses`: what the requests at some positions read
    instead."""
    prompts = [start_tokens + step * position for position in range(requests)]
    reads = [(losses or {}).get(position, read) for position, read in enumerate([0, *prompts[:-1]])]
    return chat(*zip(prompts, reads, strict=True), **columns)


def claude_code(rows, version="2.1.250"):
    """The same rows as Claude Code would log them: all that is not read is written. One turn,
    unless they have some."""
    writes = rows.prompt_tokens - rows.cached_tokens
    usual = {"turn_id": "t", "version": version, "cache_write_tokens": writes}
    return rows.assign(
        **{name: value for name, value in usual.items() if name not in rows}, source="claude_code"
    )


def account(*chats, **settings):
    return acb.from_frame(pd.concat(chats)).tweak(**{"prices": {"m": ROUND}} | settings)


def causes(*chats, **settings):
    return list(acb.misses(account(*chats, **settings)).cause)


class Phone(Backup):
    """An Operit backup. Times are seconds after START."""

    def chat(self, name, at=0, title=None, **columns):
        self.add("chats", id=name, title=title or name, createdAt=T + 1000 * at, **columns)
        return self

    def say(self, name, sender, at, content="text", **columns):
        self.add(
            "messages",
            chatId=name,
            sender=sender,
            timestamp=T + round(1000 * at),
            content=content,
            **columns,
        )
        return self

    def turn(
        self,
        name,
        at,
        *requests,
        ledger=True,
        asked="question",
        content="answer",
        extra=0,
        order=0,
        **route,
    ):
        """A turn of one request a second. `extra` tokens are in its totals but in no ledger row."""
        model, provider = route.get("model", "deepseek-flash"), route.get("provider", "DEEPSEEK")
        for step, (prompt, cached) in enumerate(requests if ledger else ()):
            self.add_request(
                T + round(1000 * (at + step)) + 100, prompt, cached, 10, model, provider
            )
        columns = self.totals(at, requests, extra) | {
            "modelName": model,
            "provider": f"{provider}/SECRETCONFIG",
        }
        if asked:
            self.say(name, "user", at - 0.04, asked, orderIndex=order, **columns)
        return self.say(name, "ai", at + 0.005, content, orderIndex=order + bool(order), **columns)

    def totals(self, at, requests, extra=0):
        return {
            "inputTokens": sum(prompt for prompt, _ in requests) + extra,
            "cachedInputTokens": sum(cached or 0 for _, cached in requests),
            "outputTokens": 10 * len(requests),
            "sentAt": T + round(1000 * at),
            "outputDurationMs": 1000 * len(requests) + 500,
        }

    def side(self, at, prompt, cached=0):
        self.add_request(T + round(1000 * at), prompt, cached, 10, "deepseek-flash")
        return self

    def load(self, folder, **options):
        return acb.load(self.write(folder / "room_db_backup_2026-12-01.zip"), **options)


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def write_json(path, value):
    return write_lines(path, [value])


def run(*arguments):
    """The command's output, in this process."""
    result = CliRunner().invoke(cli.acb, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_json(*arguments):
    return json.loads(run(*arguments, "--json"))


def process(*arguments, **options):
    return subprocess.run(
        list(map(str, arguments)), capture_output=True, encoding="utf-8", check=False, **options
    )


def bare_environment(home):
    """This home, and only what Python needs to start."""
    needed = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT") if WINDOWS}
    return needed | {"HOME": str(home), "USERPROFILE": str(home), "LANG": "C"}


ACB = Path(sysconfig.get_path("scripts"), "acb.exe" if WINDOWS else "acb")


def table_file(folder, *chats):
    pd.concat(chats).to_csv(path := folder / "usage.csv", index=False)
    return path
