"""Write a log as Operit does."""

import json
from datetime import datetime

from tests.helpers import START

DEEPSEEK = "DeepseekProvider", "Final DeepSeek reasoning mode request body: "
PLAIN = "AIService", "Request body: "
RULES = "回答要简短，先说结论。\n" * 300  # so that a body takes two pieces


def card(clock="09:00"):
    return f"你是厨房助手。\n现在是 {clock}。\n{RULES}"


def said(turns, topic="汤"):
    """The messages of a chat's request, in its turn number `turns`."""
    messages = []
    for turn in range(turns):
        messages += [
            {"role": "user", "content": f"{topic}的第 {turn + 1} 步？"},
            {"role": "assistant", "content": f"{topic}：做法 {turn + 1}"},
        ]
    return messages[:-1]


def body(system, messages, tools=12, **fields):
    counted = {"tools": f"[{tools} tools omitted for brevity]"} if tools else {}
    messages = [{"role": "system", "content": system}, *messages]
    return {"model": "deepseek-flash", **fields, **counted, "messages": messages}


def entry(at, tag, message):
    """`at` is in seconds after START. The app cuts an entry at 12,000 characters."""
    if len(message) > 12_000:
        message = message[: 12_000 - 16] + "\n... [truncated]"
    time = datetime.fromtimestamp(START + at)
    return f"{time:%Y-%m-%d %H:%M:%S}.000 D/{tag}: {message}\n"


def pieces(at, value, sender=DEEPSEEK):
    """Java counts in UTF-16, and writes half a character as a question mark."""
    tag, label = sender
    units = json.dumps(value, ensure_ascii=False, indent=4).encode("utf-16-le")
    if len(units) <= 6000:
        return [entry(at, tag, label + units.decode("utf-16-le"))]
    count = len(units) // 6000 + 1
    texts = (units[6000 * n : 6000 * (n + 1)].decode("utf-16-le", "replace") for n in range(count))
    return [
        entry(at, tag, f"{label} Part {n}/{count}: " + text.replace("\ufffd", "?"))
        for n, text in enumerate(texts, 1)
    ]


def turn(at, chat, name):
    details = f"chatId={chat}, roleCardId=card-1, roleName={name}"
    return [entry(at, "MessageProcessTiming", f"delegate.loadRoleInfo 耗时=2ms, {details}")]


def clock_chat(chat="soup", name="小厨", named=True):
    """Three turns, two minutes apart, under a card that holds the time."""
    entries = []
    for n in range(3):
        entries += turn(120 * n, chat, name) if named else []
        entries += pieces(120 * n, body(card(f"09:0{2 * n}"), said(n + 1)))
    return entries


def write(path, *entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = entry(-60, "OperitApplication", "started") + "".join(map("".join, entries))
    path.write_text(text, encoding="utf-8", newline="")
    return path


def clock_history(phone, chat="soup", title="晚饭做什么", name="小厨", at=0, read=1024):
    """What the app stores of such a chat: each request reads only what precedes the clock."""
    phone.chat(chat, title=title, characterCardName=name)
    for n in range(12):
        phone.turn(chat, at + 120 * n, (20_000 + 1000 * n, read if n else 0))
    return phone
