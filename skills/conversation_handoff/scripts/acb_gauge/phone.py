"""Where Operit keeps things on a phone, which of them to read, and the phone's clock."""

from __future__ import annotations

import os
import re
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from acb_gauge.backup import find_backup, is_database, snapshot_time
from acb_gauge.errors import InputError
from acb_gauge.words import say

OPERIT = Path("/sdcard/Download/Operit")
LIVE = Path("/data/data/com.ai.assistance.operit/databases/app_database")
OFFSET = re.compile(r"(?:UTC|GMT)?(?:([+-])(0?\d|1[0-4])(?::?([0-5]\d))?)?", re.I)
MINUTES = {"days": 24 * 60, "hours": 60, "minutes": 1}


class Source(NamedTuple):
    path: Path
    kind: str  # live, database or backup
    time: datetime


def find_source(place: Path | None) -> Source:
    """What the user named, else the app's live database where the terminal can read it, else the
    newest backup."""
    named = place or os.environ.get("OPERIT_BACKUP_DIR")
    mounted = os.access(LIVE, os.R_OK) and is_database(LIVE)
    path = LIVE if mounted and not named else find_backup(Path(named or OPERIT).expanduser())
    kind = (
        "live" if mounted and path.samefile(LIVE) else "database" if is_database(path) else "backup"
    )
    return Source(path, kind, snapshot_time(path))


def _age(moment: datetime, lang: str) -> str:
    minutes = (datetime.now() - moment).total_seconds() / 60
    if minutes < -1:  # a backup's time is by the phone's clock, so the time zone is not the phone's
        return say("future", lang)
    unit = next((unit for unit, length in MINUTES.items() if minutes >= 2 * length), None)
    return say(unit, lang, int(minutes // MINUTES[unit])) if unit else say("just_now", lang)


def source_line(source: Source, lang: str) -> str:
    """What was read, and how fresh it is."""
    when = f"{source.time:%Y-%m-%d %H:%M}"
    if source.kind == "backup":
        when = when.removesuffix(" 00:00")  # a daily backup's name gives only the day
    return say(f"source_{source.kind}", lang, when, _age(source.time, lang))


def use_time_zone(zone: str) -> None:
    """Operit's terminal has no time zone, and may lack the table of their names. `UTC+8` is east of
    Greenwich."""
    if offset := OFFSET.fullmatch(zone.replace(" ", "")):
        # The C library counts westwards.
        os.environ["TZ"] = (
            f"LOCAL{'+' if offset[1] == '-' else '-'}{int(offset[2] or 0)}:{offset[3] or '00'}"
        )
    elif re.fullmatch(r"\w+(/[\w+-]+)+", zone) and os.path.isfile(f"/usr/share/zoneinfo/{zone}"):
        os.environ["TZ"] = zone
    else:
        raise InputError(
            f"The time zone {zone!r} is not known here. Give --tz an offset, such as UTC+8 or "
            "UTC-3:30.",
            f"这里不认识时区 {zone!r}。请给 --tz 一个时差，例如 UTC+8 或 UTC-3:30。",
        )
    if not hasattr(time, "tzset"):
        raise InputError(
            "On Windows the system's time zone applies. Leave out --tz.",
            "Windows 上使用系统时区。请去掉 --tz。",
        )
    time.tzset()
