"""Mask what looks like a key. This catches common shapes, and cannot catch all."""

import re

MASK = "[masked]"
SECRET = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
    r"|(?<![\w-])(?:sk[-_]|[pr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)[\w.-]{12,}"
    r"|(?<![\w+-])(?=[\w+]*\d)(?=[\w+]*[A-Za-z])[A-Za-z0-9+]{32,}(?:\.\w{16})?=*"
    r"|(?P<name>(?i:\bbearer\s+(?=\S{12}))"
    r"|(?i:api[ _-]?key|access[_-]?key|secret(?:[_-]?key)?|token|passw(?:or)?d|pwd|密码|密钥|口令|令牌)"
    r"""["']?\s*(?:[:=：]|是|为)\s*["']?|://[^\s:/@]{1,64}:(?=[^\s/@]{1,128}@))"""
    r"(?!\[masked\])[!#-&(-+\--?A-~]{4,}",
    re.A,
)


def mask(text: str) -> str:
    return SECRET.sub(lambda found: (found["name"] or "") + MASK, text)
