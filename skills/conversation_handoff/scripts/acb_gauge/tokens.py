"""Estimate tokens from text. A rule of thumb: digit-heavy text is undercounted."""

NOT_HAN = bytes(high for high in range(256) if not 0x4E <= high <= 0x9F)  # Han is U+4E00 to U+9FFF
TOKENS_PER_HAN = 0.67
CHARACTERS_PER_TOKEN = 3.8
DENSE = 2.7  # characters per token in pruned UI lines, which are full of digits


def _han_characters(text: str) -> int:
    """Told by each character's high byte, which is several times faster than a pattern."""
    return len(text.encode("utf-16-le", "surrogatepass")[1::2].translate(None, NOT_HAN))


def estimate_tokens(text: str, per_token: float = CHARACTERS_PER_TOKEN) -> int:
    han = 0 if text.isascii() else _han_characters(text)
    return round(han * TOKENS_PER_HAN + (len(text) - han) / per_token)


def operit_tokens(text: str) -> float:
    """As Operit counts: over twice a provider's count for Chinese, about the same for English."""
    han = 0 if text.isascii() else _han_characters(text)
    return han * 1.5 + (len(text) - han) * 0.25
