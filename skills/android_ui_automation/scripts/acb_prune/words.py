"""A sentence stands in English where it is said. zh.po has the Chinese, by that English."""

import os

LANGUAGES = ("en", "zh")


class DumpError(ValueError):
    """The dump cannot be used. `messages` names the cause and what to do, by language."""

    messages: dict[str, str]


def say(english: str, lang: str, /, **values: object) -> str:
    """The sentence in this language, with these values in it."""
    if lang != "zh":
        return english.format(**values)
    import gettext  # here, since start-up is most of a run

    with open(os.path.join(os.path.dirname(__file__), "zh.mo"), "rb") as file:
        return gettext.GNUTranslations(file).gettext(english).format(**values)


def problem(english: str, /, **values: object) -> DumpError:
    """The error that says this, in both languages."""
    error = DumpError(say(english, "en", **values))
    error.messages = {lang: say(english, lang, **values) for lang in LANGUAGES}
    return error
