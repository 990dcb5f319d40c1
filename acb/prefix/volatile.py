"""Text that tends to differ from one request to the next."""

import re
from collections.abc import Iterator

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_HAN = "〇零一二三四五六七八九十两"
_CLOCK = r"(?:[01]?\d|2[0-3])[:：][0-5]\d(?:[:：][0-5]\d(?:\.\d+)?)?"
_ID = r"(?:request|session|message|trace|chat|conversation|run)[ _-]?id"
_CHANGES = rf"date|time|now|today|weekday|clock|uuid|guid|random|nonce|roll|{_ID}"
_NAME = rf"(?i:(?<![a-z])(?:iso|current|cur|local|utc)?(?:{_CHANGES})(?:time|stamp)?(?![a-z]))|时间|日期|星期|随机"
PATTERNS = {
    "template": rf"(?:\{{\{{|\$?\{{|\$\()(?=[\w .:+%-]{{0,40}}?(?:{_NAME}))(?![\w ]+: )"
    rf"[^{{}}\n\"]{{1,60}}?(?:\}}\}}?|\)(?!\s*\}}))"
    rf"|%(?i:{_CHANGES})%",
    "uuid": r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b",
    "date": rf"(?<![\w.=@-])(?:19|20)\d\d(?P<mark>[-/.])[01]?\d(?P=mark)[0-3]?\d(?!\.?\d)(?:[T ]{_CLOCK})?"
    r"|(?<=[=])20\d\d-[01]\d-[0-3]\d|(?<![\w./])[0-3]?\d/[0-3]?\d/(?:19|20)\d\d\b"
    rf"|(?:[\d{_HAN}]{{4}} ?年 ?)?[\d{_HAN}]{{1,2}} ?月 ?[\d{_HAN}]{{1,3}} ?[日号]"
    rf"|\b{_MONTH} \d\d?(?:st|nd|rd|th)?\b(?:,? \d{{4}})?|\b\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH}\b(?:,? \d{{4}})?"
    r"|今天是?(?:星期|周)[一二三四五六日天]|(?i:today is (?:mon|tues|wednes|thurs|fri|satur|sun)day)",
    "time": rf"(?<![\d.])(?<!\d:){_CLOCK}(?!\d)|\b1?\d ?(?i:[ap]m)\b|\b1[6-9]\d{{8}}(?:\d{{3}})?\b"
    rf"|(?:上午|下午|中午|晚上|凌晨|早上) ?[\d{_HAN}]{{1,3}} ?[点时](?:半|[\d{_HAN}]{{1,3}}分)?|\d\d?[点时]\d\d?分",
    "random_id": r"(?<![\w-])(?:[a-z]{2,10}[_-])?(?=[A-Za-z]{0,60}\d[A-Za-z\d]{0,60}?[A-Za-z]{1,60}\d)"
    r"[A-Za-z\d]{16,128}\b"
    rf"|(?i:(?<![a-z])(?:cch|nonce|{_ID}))[\"']? ?[:=：] ?[\"']?(?=[\w-]{{0,60}}\d)[\w-]{{4,}}",
}
VOLATILE = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in PATTERNS.items()), re.A)
VERSION = re.compile(r"(?:version|release|版本号?|==)[ :：]*$", re.I)


def volatile(text: str) -> Iterator[tuple[str, int, int]]:
    """Each find as (kind, start, end). Version numbers are not among them."""
    for found in VOLATILE.finditer(text):
        kind = next(kind for kind in PATTERNS if found[kind])
        if kind != "date" or not VERSION.search(text[max(found.start() - 12, 0) : found.start()]):
            yield kind, *found.span()
