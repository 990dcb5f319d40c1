"""Mask what looks like a key or a password, by its shape or by what stands before it.

No rule can catch them all.
"""

from __future__ import annotations

import re

MASK = "[masked]"

# Words that name a secret wherever they stand.
_WORD = (
    r"(?i:(?:api|access|private|secret|account|auth|encryption|signing|master|license)"
    r"[ _-]?key(?:_base)?|secret|token(?!\W{1,4}\d{1,7}\b)"
    r"|pass(?:w(?:or)?d|[_-]?phrase|code)|pwd|密码|密钥|秘钥|私钥|口令|令牌)"
)
# Names that do so only in a setting, since tests pass too, and tables have keys.
_NAME = (
    r"(?:(?i:(?<![a-z])(?:db|my?sql|pg|redis|smtp|mail|ftp|ssh|admin|root|user|proxy|store|key)"
    r"[_.-]?(?:pass|pw))"
    r"|(?<=[A-Z0-9]_)(?:PASS|PW|AUTH|CREDENTIALS|SALT)|SSHPASS"
    r"|(?<=[A-Z0-9]_)(?<!PUBLIC_)(?<!PRIMARY_)(?<!FOREIGN_)"
    r"(?<!PARTITION_)(?<!SORT_)(?<!CACHE_)KEY)"
)
_IS = r"""(?:\\?["']|\*\*)?\s*(?:=>|:=|[:=：]|是|为)(?:\*\* |(?!\*\* ))\s*"""

_LETTER = r"[!#-&(-+\--~]"  # a quote, a comma or Chinese ends a value in a sentence
_QUOTED = r"""(?<=")[^"\s][^"\n]{0,200}?(?=\\?")|(?<=')[^'\s][^'\n]{0,200}(?=')"""
_NO_SECRET = r"(?!\[masked\]|[\\=]|(?:\$\{?[A-Z_]+\}?|(?i:true|false|none|null))(?![\w!-&*+@]))"
_VALUE = rf"""(?:\\?["'])?{_NO_SECRET}(?P<secret>{_QUOTED}|{_LETTER}{{4,}})"""
_ARGUMENT = rf"""(?:\\?["'])?{_NO_SECRET}(?P<secret>{_QUOTED}|[^\s"'`，。；]+)"""
# In a sentence, only a digit tells a secret from a word.
_HAS_A_DIGIT = rf"(?={_LETTER}{{0,64}}\d)(?={_LETTER}{{6}})"

_PEM = r"-{4,5} ?%s [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_PEM_BREAK = r"(?:\s|\\[rn])"
_PEM_HEADER = r"(?:Proc-Type|DEK-Info): ?\S+|(?:Version|Comment): (?s:.{0,80}?)(?=[\w+/]{40})"
_PEM_LINE = r"[A-Za-z0-9+/=]{16,}"

# The same option is a port or a folder elsewhere, so it counts only after its own program.
_OPTIONS = {
    r"mysql\w*|mariadb[\w-]*|7za?|unrar": (
        rf"-p(?!\d+:\d|rint|rune|ath\b|erm\b)(?: {_HAS_A_DIGIT}(?!\d+:\d)(?!-))?"
    ),
    r"mongo\w*|(?:docker|podman|az|oc|registry) login": r"-p ?(?!-|\d+:\d)",
    r"redis-cli": r"-a ",
    r"sqlcmd|zip|unzip|mosquitto_\w+": r"-P ",
    r"ldap\w+": r"-w ",
    r"smbclient": r"-U ?[^\s%]{1,64}%",
}
_LATER_IN_THE_COMMAND = r"(?:\.exe)?(?:\s+(?![;|]|&&)\S{1,400}(?<!;)){0,40}?\s+"
_CURL_USER = rf"\bcurl{_LATER_IN_THE_COMMAND}(?:-[A-Za-z]{{0,6}}[uU] ?|--(?:proxy-)?user[ =])"
_PASSWORD_OF_USER = (
    r"""(?:(")|(')|)[^\s:"']{0,128}:"""
    + _NO_SECRET
    + r"""(?P<secret>(?(1)[^"\n]+|(?(2)[^'\n]+|[^\s"'`，。；]+)))"""
)

_SHAPES = (
    rf"{_PEM % 'BEGIN'}(?s:.{{0,16000}}?){_PEM % 'END'}",
    rf"{_PEM % 'BEGIN'}(?:{_PEM_BREAK}*(?:{_PEM_HEADER}|{_PEM_LINE}))+",  # cut off before its end
    rf"(?<![\w+/=])(?:{_PEM_LINE}{_PEM_BREAK}+){{1,200}}"
    rf"(?:[\w+/=]{{1,15}}{_PEM_BREAK}+)?{_PEM % 'END'}",
    rf"Private-Lines: \d+(?:{_PEM_BREAK}+{_PEM_LINE})+",  # PuTTY
    r"(?<![\w-])(?:sk[-_]|[pr]k_live_|gh[pousr]_|github_pat_"
    r"|glpat-|xox[a-z]-|hf_|AKIA|AIza|eyJ)[\w.-]{12,}",
    # A long run of letters and digits, unless it is a commit or a file's name.
    r"(?<![\w+-])(?<![Cc]ommit )(?<!提交 )(?=[\w+]*\d)(?=[\w+]*[A-Za-z])"
    r"(?![\w+]*\.[a-z]\w{1,3}\b)[A-Za-z0-9+]{32,}(?:\.\w{16})?=*",
)
_AFTER_A_LEAD = (
    rf"(?i:\bbearer\s+(?=\S{{12}})|authorization\W{{1,4}}(?:basic|token)\s+){_VALUE}",
    rf"(?:{_WORD}|{_NAME}){_IS}{_VALUE}",
    # A variable of the shell, however short
    rf"(?:{_WORD}|{_NAME}|\bPASS)(?<![a-z])=(?!\s){_ARGUMENT}",
    rf"""(?:["']pass["']\s*:\s*(?=["'])|[?&;]pass=){_VALUE}""",
    rf"(?:--(?:[a-z]+-){{0,3}}{_WORD}|--pass|--requirepass|-storepass|-keypass)[ =](?!-){_VALUE}",
    rf"{_WORD} (?:is )?{_HAS_A_DIGIT}{_VALUE}",
    rf"(?i:identified (?:with \w+ )?by|(?:with|encrypted|login) password) (?='){_ARGUMENT}",
    rf"(?:-pass(?:in|out|word)? pass:|\bsshpass -p ?){_ARGUMENT}",
    rf"(?i:\bcookie: ?)(?P<secret>[\w.-]+={_LETTER}+(?:(?<=;) [\w.-]+={_LETTER}+)*)",
    rf"://[^\s:/@]{{0,64}}:{_NO_SECRET}(?P<secret>[^\s/]{{1,128}})@",
    _CURL_USER + _PASSWORD_OF_USER,
    # A key, given as a user with no password
    rf"""{_CURL_USER}["']?{_NO_SECRET}(?P<secret>[^\s:"']+):["']?(?!\S)""",
    *(
        rf"\b(?:{program}){_LATER_IN_THE_COMMAND}{option}{_ARGUMENT}"
        for program, option in _OPTIONS.items()
    ),
)
_RULES = (*(f"(?P<secret>{shape})" for shape in _SHAPES), *_AFTER_A_LEAD)


def secrets_in(text: str) -> list[tuple[int, int]]:
    """The start and end of each, in order. Those that overlap are joined."""
    # Each rule reads the whole text, since one command can hold several secrets.
    matches = (found for rule in _RULES for found in re.finditer(rule, text, re.A))
    spans: list[tuple[int, int]] = []
    for start, end in sorted(found.span("secret") for found in matches):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def mask(text: str) -> str:
    for start, end in reversed(secrets_in(text)):
        text = text[:start] + MASK + text[end:]
    return text
