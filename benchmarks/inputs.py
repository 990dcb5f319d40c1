"""Large simulated inputs for the speed benchmark."""

import json
import random
import re
import sqlite3
from pathlib import Path

from simulator.__main__ import like_published
from simulator.account import Chat, Simulation
from simulator.screens import row, screen

DAY = 86_400_000


def _repeat(database: sqlite3.Connection, copies: int) -> None:
    """The same account again and again, each copy 30 days after the last."""
    moved = {"createdAt", "updatedAt", "timestamp", "sentAt", "completedAt", "occurredAtMs"}
    for table, key in ("chats", "id"), ("messages", "chatId"), ("token_usage_records", ""):
        names = [
            column[1]
            for column in database.execute(f"PRAGMA table_info({table})")
            if column[1] == key or not column[5]
        ]
        values = [
            f"{name} || :copy"
            if name == key
            else f"{name} + :shift * ({name} > 0)"
            if name in moved
            else f'"{name}"'
            for name in names
        ]
        (rows,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
        listed = ", ".join(f'"{name}"' for name in names)
        for copy in range(1, copies):
            query = (
                f"INSERT INTO {table} ({listed}) SELECT {', '.join(values)} FROM {table} WHERE "
                f"rowid <= {rows}"
            )
            database.execute(query, {"copy": copy, "shift": 30 * DAY * copy})


def _vary(database: sqlite3.Connection) -> None:
    """Redraw the words outside the tags. The sample's few sentences pack 13 times, and real prose
    or code 3 to 4."""
    draw = random.Random(0)
    words = ["".join(draw.choices("etaoinshrdlucmfwyp", k=draw.randint(2, 8))) for _ in range(3000)]
    pool = iter(draw.choices(words, [1 / rank for rank in range(1, 3001)], k=1_000_000))
    database.create_function(
        "vary", 1, lambda text: re.sub(r"(<[^>]*>)|[A-Za-z]+", lambda m: m[1] or next(pool), text)
    )
    database.execute("UPDATE messages SET content = vary(content)")


def backup(path: Path, megabytes: int) -> Path:
    made = like_published().backup
    _vary(made.database)
    (size,) = made.database.execute(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    ).fetchone()
    _repeat(made.database, round(megabytes * 1e6 / size))
    return made.write(path)


def long_chat(path: Path, messages: int) -> Path:
    return (
        Simulation(seed=0)
        .play([Chat(turns=messages // 2, tool_rounds=(0, 1), step_tokens=400)])
        .write(path)
    )


def long_turn(path: Path, rounds: int) -> Path:
    return (
        Simulation(seed=0).play([Chat(turns=1, tool_rounds=(rounds,), step_tokens=60)]).write(path)
    )


def unclosed_tags(path: Path, size: int) -> Path:
    made = Simulation(seed=0).play([Chat(turns=1)])
    tags = "".join(f'<tool_{number:07} name="a"><status ' for number in range(size // 31))
    made.database.execute("UPDATE messages SET content = ? WHERE sender = 'ai'", (tags,))
    return made.write(path)


def big_screen(path: Path, size: int) -> Path:
    rows = [
        row(number, f"商品 {number}", f"¥{number}.90", "Button", "加入购物车")
        for number in range(size // 3800)
    ]
    path.write_text(screen("今日推荐", rows), encoding="utf-8")
    return path


def request_bodies(folder: Path, messages: int) -> Path:
    folder.mkdir()
    for number, clock in enumerate(("09:30", "09:31")):
        system = {"role": "system", "content": f"It is {clock}. Answer briefly.\n" * messages}
        said = [{"role": "user", "content": f"Message {n}. " * 40} for n in range(messages)]
        body = {"model": "deepseek-flash", "messages": [system, *said]}
        (folder / f"{number}.json").write_text(json.dumps(body), encoding="utf-8")
    return folder
