"""Find text that changes from one request to the next: times, dates, ids and their variables."""

import re
from collections.abc import Iterator

from acb.words import phrase

LABELS = {
    "template": phrase("template"),
    "uuid": phrase("uuid"),
    "date": phrase("date"),
    "time": phrase("time"),
    "random_id": phrase("random_id"),
}
WEEKDAY = (
    r"\b(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?\b"
    r"|(?:星期|礼拜|周)[一二三四五六日天]"
)
_MONTH = (
    r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
    r"(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
)
_YEAR = r"(?:19|20)\d\d"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_HAN = r"[\d〇零一二三四五六七八九十两]"
_CLOCK = r"(?:[01]?\d|2[0-3])[:：][0-5]\d(?:[:：][0-5]\d(?:\.\d+)?)?"
_ID = r"(?:request|session|message|trace|chat|conversation|run)[ _-]?id"
_CHANGES = rf"date|time|now|today|weekday|clock|uuid|guid|random|nonce|roll|{_ID}"
# A variable's name that tells of something that changes.
_NAME = (
    rf"(?i:(?<![a-z])(?:iso|current|cur|local|utc)?(?:{_CHANGES})(?:time|stamp)?"
    r"(?![a-z]|_(?:limit|format|out|zone|range|of_birth)))"
    r"|时间(?!限制|格式)|日期(?!格式)|星期|随机"
)
PATTERNS = {
    "template": (
        rf"(?:\{{\{{|\$?\{{|\$\()(?=[\w\u4e00-\u9fff .:+%-]{{0,40}}?(?:{_NAME}))(?![\w ]+: )"
        r"[^{}\n\"]{1,60}?(?:\}\}?|\)(?!\s*\}))",
        r"\{\{ ?[\"'](?:now|today)[\"'] ?\|[^{}\n]{1,60}\}\}",
        rf"<%(?=[^%\n]{{0,60}}?(?:{_NAME}))[^%\n]{{1,80}}%>",
        rf"%(?i:{_CHANGES})%|\$(?=[A-Z_]{{0,20}}?(?:{_NAME}))[A-Z_]{{3,40}}\b",
    ),
    "uuid": (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b",),
    "date": (
        rf"(?<![\w.=@-]){_YEAR}(?P<mark>[-/.])[01]?\d(?P=mark)[0-3]?\d(?!\.?\d)(?:[T ]{_CLOCK})?",
        r"(?<==)20\d\d-[01]\d-[0-3]\d|(?<![\w.=@,-])20[2-9]\d(?:0[1-9]|1[0-2])[0-3]\d\b",
        rf"(?<![\w./-])[0-3]?\d(?P<sign>[-/.])[0-3]?\d(?P=sign){_YEAR}\b",
        rf"(?:{_HAN}{{4}} ?年 ?)?{_HAN}{{1,2}} ?月 ?{_HAN}{{1,3}} ?[日号]",
        rf"{_HAN}{{4}} ?年 ?{_HAN}{{1,2}} ?月",
        rf"\b{_MONTH}(?: {{1,2}}{_DAY}\b(?:,? {_YEAR})?|,? {_YEAR}\b)",
        rf"\b{_DAY} (?:of )?{_MONTH}\b(?:,? {_YEAR})?",
        rf"(?:今天是?|[Tt]oday is )(?:{WEEKDAY})",
    ),
    "time": (
        rf"(?<![\d.])(?<!\d:)(?<!\w\[){_CLOCK}(?!\d| ?(?:screen|display|aspect|ratio|屏|比例))",
        r"\b1?\d ?(?i:[ap]m)\b|\b1[6-9]\d{8}(?:\d{3})?\b",
        rf"(?:上午|下午|中午|晚上|凌晨|早上) ?{_HAN}{{1,3}} ?[点时](?:半|{_HAN}{{1,3}}分)?",
        r"\d\d?[点时]\d\d?分",
    ),
    "random_id": (
        r"(?<![\w-])(?:[a-z]{2,10}[_-])?(?=[A-Za-z]{0,60}\d[A-Za-z\d]{0,60}?[A-Za-z]{1,60}\d)"
        # But not a name made of words
        r"(?!(?:[A-Z][a-z]{2,20}\d{0,4}){2,20}\b)[A-Za-z\d]{16,128}\b",
        rf"(?i:(?<![a-z])(?:cch|nonce|{_ID}))[\"']? ?[:=：] ?[\"']?(?=[\w-]{{0,60}}\d)[\w-]{{4,}}",
    ),
}
VOLATILE = re.compile(
    "|".join(f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in PATTERNS.items()), re.A
)
VERSION = re.compile(r"(?:version|release|build|版本号?|==)[ :：]*$", re.I)


def volatile(text: str) -> Iterator[tuple[str, int, str]]:
    """Each find as (kind, start, text). Version numbers are not among them."""
    for found in VOLATILE.finditer(text):
        kind = next(kind for kind in PATTERNS if found[kind])
        if kind != "date" or not VERSION.search(text[max(found.start() - 12, 0) : found.start()]):
            yield kind, found.start(), found[0]
