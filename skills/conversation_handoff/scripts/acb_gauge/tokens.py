"""Estimate tokens from text. Good to about 20%; digit-heavy text is undercounted."""

import re

HAN = re.compile("[\u4e00-\u9fff]+")
TOKENS_PER_HAN = 0.67
CHARACTERS_PER_TOKEN = 3.8
DENSE = 2.7  # characters per token in pruned UI lines, which are full of digits


def estimate_tokens(text: str, per_token: float = CHARACTERS_PER_TOKEN) -> int:
    other = len(text) if text.isascii() else len(HAN.sub("", text))
    return round((len(text) - other) * TOKENS_PER_HAN + other / per_token)
