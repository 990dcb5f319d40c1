"""Mask what looks like a key. This catches common shapes, and cannot catch all."""

import re

MASK = "[masked]"
_WORD = r"(?i:api[ _-]?key|access[_-]?key|secret(?:[_-]?key)?"
_WORD += r"|token(?!\W{1,4}\d{1,7}\b)|passw(?:or)?d|pwd|密码|密钥|口令|令牌)"
_VALUE = r"[!#-&(-+\--?A-~]"
_LEADS = (  # what stands before a secret, and is kept
    r"(?i:\bbearer\s+(?=\S{12})|authorization\W{1,4}basic\s+)",
    rf"""{_WORD}(?:["']|\*\*)?\s*(?:[:=：]|是|为)(?:\*\* |(?!\*\* ))\s*["']?""",
    rf"--{_WORD} (?!-)",
    rf"{_WORD} (?:is )?(?={_VALUE}{{0,64}}\d)(?={_VALUE}{{6}})",  # in a sentence, only a digit tells it from a word
    r"://[^\s:/@]{1,64}:(?=[^\s/@]{1,128}@)",
)
SECRET = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
    r"|(?<![\w-])(?:sk[-_]|[pr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)[\w.-]{12,}"
    # A long run of letters and digits, unless it is a commit or a file's name.
    r"|(?<![\w+-])(?<![Cc]ommit )(?<!提交 )(?=[\w+]*\d)(?=[\w+]*[A-Za-z])(?![\w+]*\.[a-z]\w{1,3}\b)"
    r"[A-Za-z0-9+]{32,}(?:\.\w{16})?=*"
    rf"|(?P<name>{'|'.join(_LEADS)})(?!\[masked\]){_VALUE}{{4,}}",
    re.A,
)


def mask(text: str) -> str:
    return SECRET.sub(lambda found: (found["name"] or "") + MASK, text)
