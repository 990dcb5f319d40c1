"""Where Operit keeps things on a phone, which of them to read, and the phone's clock."""

from __future__ import annotations

import os
import re
import time
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from acb_gauge.backup import DAILY_NAME, find_backup, is_database, snapshot_time
from acb_gauge.errors import problem
from acb_gauge.live import changed_at
from acb_gauge.words import phrase, say

OPERIT = Path("/sdcard/Download/Operit")
APPS = Path("/data/data")  # the terminal shows its app's data here, under the app's package
PACKAGE = "com.ai.assistance.operit"
KONG = f"{PACKAGE}.kong"
LIVE = "databases/app_database"
OFFSET = re.compile(r"(?:UTC|GMT)?(?:([+-])(0?\d|1[0-4])(?::?([0-5]\d))?)?", re.I)
AGES = {  # by the minutes in their unit
    24 * 60: phrase("{count} days ago"),
    60: phrase("{count} hours ago"),
    1: phrase("{count} minutes ago"),
}
SOURCES = {
    "backup": phrase("Snapshot: {time} (a backup, {age}; later messages are not in it)"),
    "live": phrase("Snapshot: {time} (the app's live database, last written {age})"),
    "database": phrase("Snapshot: {time} (a database file, last written {age})"),
    "transcripts": phrase("Snapshot: {time} (the agent's logs, last written {age})"),
}

OF_FORK = phrase("Snapshot: {time} (the live database of {package}, last written {age})")


class Source(NamedTuple):
    path: Path
    kind: str  # a key of SOURCES
    time: datetime
    package: str = PACKAGE  # of the app whose live database it is


def app_file(name: str) -> Path | None:
    """A readable file in the data of Operit or of a fork. Of several, the last one written."""
    # Android may forbid listing the folder, so the known packages are tried by name too.
    folders = {APPS / PACKAGE, APPS / KONG, *APPS.glob("*operit*")}
    files = (folder / name for folder in sorted(folders))
    return max((file for file in files if os.access(file, os.R_OK)), key=changed_at, default=None)


def find_source(place: Path | None) -> Source:
    """What the user named, else the live database if it can be read, else the newest backup."""
    named = place or os.environ.get("OPERIT_BACKUP_DIR")
    path = find_backup(Path(named).expanduser()) if named else None
    live = app_file(LIVE)
    if live and is_database(live) and (not path or path.samefile(live)):
        return Source(live, "live", snapshot_time(live), live.parents[1].name)
    path = path or find_backup(OPERIT)
    is_bare = is_database(path) and not DAILY_NAME.match(path.name)
    return Source(path, "database" if is_bare else "backup", snapshot_time(path))


def _age(moment: datetime, lang: str) -> str:
    minutes = (datetime.now() - moment).total_seconds() / 60
    if minutes < -1:  # a backup's time is by the phone's clock, so the time zone is not the phone's
        return say("ahead of this clock: check --tz", lang)
    for unit, sentence in AGES.items():
        if minutes >= 2 * unit:
            return say(sentence, lang, count=int(minutes // unit))
    return say("just now", lang)


def source_line(source: Source, lang: str) -> str:
    """What was read, and how fresh it is."""
    when = f"{source.time:%Y-%m-%d %H:%M}"
    if source.kind == "backup":
        when = when.removesuffix(" 00:00")  # a daily backup's name gives only the day
    sentence = SOURCES[source.kind] if source.package == PACKAGE else OF_FORK
    return say(sentence, lang, time=when, age=_age(source.time, lang), package=source.package)


def use_time_zone(zone: str) -> None:
    """Operit's terminal has no time zone, and may lack the table of their names."""
    if offset := OFFSET.fullmatch(zone.replace(" ", "")):
        sign, hours, minutes = offset.groups("00")
        # UTC+8 is east of Greenwich, but the C library counts westwards.
        westwards = "+" if sign == "-" else "-"
        os.environ["TZ"] = f"LOCAL{westwards}{int(hours)}:{minutes}"
    elif re.fullmatch(r"\w+(/[\w+-]+)+", zone) and os.path.isfile(f"/usr/share/zoneinfo/{zone}"):
        os.environ["TZ"] = zone
    else:
        raise problem(
            "The time zone {zone!r} is not known here. "
            "Give --tz an offset, such as UTC+8 or UTC-3:30.",
            zone=zone,
        )
    if not hasattr(time, "tzset"):
        raise problem("On Windows the system's time zone applies. Leave out --tz.")
    time.tzset()
