"""Estimate tokens from text. Good to about 20%; digit-heavy text is undercounted."""

import re

HAN = re.compile("[\u4e00-\u9fff]+")
TOKENS_PER_HAN = 0.67
CHARACTERS_PER_TOKEN = 3.8


def estimate_tokens(text: str) -> int:
    other = len(text) if text.isascii() else len(HAN.sub("", text))
    return round((len(text) - other) * TOKENS_PER_HAN + other / CHARACTERS_PER_TOKEN)
