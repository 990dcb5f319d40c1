"""Large inputs for the speed benchmark."""

import json
import random
import re
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from simulator.__main__ import like_published
from simulator.account import Chat, Simulation
from simulator.screens import row, screen

DAY = 86_400_000
UUID = re.compile(rb"([0-9a-f]{8}-)[0-9a-f]{4}(-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})")
TIMES = ("createdAt", "updatedAt", "timestamp", "sentAt", "completedAt", "occurredAtMs")


def _in_copy(column: str, chat_id: str) -> str:
    """The SQL for a column's value in a copy of the account."""
    if column == chat_id:
        return f"{column} || :copy"
    if column in TIMES:
        return f"{column} + :shift * ({column} > 0)"
    return f'"{column}"'


def _repeat(database: sqlite3.Connection, copies: int) -> None:
    """The same account again and again, each copy 30 days after the last."""
    for table, chat_id in ("chats", "id"), ("messages", "chatId"), ("token_usage_records", ""):
        columns = database.execute(f"SELECT name, pk FROM pragma_table_info('{table}')")
        names = [name for name, is_key in columns if name == chat_id or not is_key]
        listed = ", ".join(f'"{name}"' for name in names)
        values = ", ".join(_in_copy(name, chat_id) for name in names)
        (rows,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
        query = f"INSERT INTO {table} ({listed}) SELECT {values} FROM {table} WHERE rowid <= {rows}"
        for copy in range(1, copies):
            database.execute(query, {"copy": copy, "shift": 30 * DAY * copy})


def _vary(database: sqlite3.Connection) -> None:
    """Redraw the words: the sample's few sentences pack 13 times, and real text 3 to 4."""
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


def _under_new_ids(text: bytes, copy: int) -> bytes:
    mark = b"%04x" % copy
    return UUID.sub(rb"\g<1>" + mark + rb"\g<2>", text.replace(b'"resp_', b'"resp_' + mark))


def codex_home(accounts: Iterable[Path], home: Path, copies: int) -> Path:
    """A Codex home with that many copies of these real accounts' logs, each under its own ids."""
    for account in accounts:
        for log in account.rglob("rollout-*.jsonl"):
            text = log.read_bytes()
            for copy in range(copies):
                name = _under_new_ids(log.name.encode(), copy).decode()
                file = home / "sessions" / account.name / name
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(_under_new_ids(text, copy))
    return home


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
