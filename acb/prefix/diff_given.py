"""`acb.diff`, for two request bodies or for Operit's log."""

from pathlib import Path

from acb.prefix.bodies import Body, parsed
from acb.prefix.diff import Diff, between
from acb.prefix.log_words import log_diff
from acb.prefix.operit_log import is_log
from acb.prefix.saved import as_path, read_request, speaking
from acb.words import problem


def diff(
    first: str | Path | Body, second: str | Path | Body | None = None, *, lang: str | None = None
) -> Diff:
    """Find where two consecutive request bodies first differ, in their provider's order.

    Parameters
    ----------
    first, second : str, Path or dict
        The JSON that was sent to the provider: a file, a string of JSON or a dict. Or, as
        `first` alone, Operit's log: each request is then compared with the one before in its chat.
    lang : {"en", "zh"}, optional
        The language of the sentences. By default, that of acb.toml.

    Returns
    -------
    Diff
        It shows as a few sentences, and has these attributes.

        - `cause`: such as "timestamp" or "tools_changed". It is "none" if the second request only
          adds messages or changes the sampling. It is "unknown_field" if they differ only in a
          field whose effect on the cache is not known.
        - `where`, `before`, `after`: the field, and a few characters around the difference.
          They are None where there is no break.
        - `tokens_lost`: at least this many tokens after the break could have been reused, by
          estimate.
        - `remedy`, `warnings`: a sentence, and a list of them.
        - `provider`: whose order of the prompt was used.
        - `pairs`, for a log: each two requests, as their times `first` and `second`, and the Diff
          `found`. The other attributes are then those of the break that lost most.

    Examples
    --------
    >>> def body(time):
    ...     system = {"role": "system", "content": f"It is {time}."}
    ...     return {"model": "deepseek-chat", "messages": [system]}
    >>> found = acb.diff(body("09:30"), body("09:31"))
    >>> found.cause, found.where, found.after
    ('timestamp', 'system', 'It is 09:31.')
    """
    with speaking(lang) as lang:
        if second is not None:
            return between(read_request(first), read_request(second), lang)
        if isinstance(parsed(first), str | Path):
            path = as_path(str(first))
            if is_log(path):
                return log_diff(path, lang)
        read_request(first)  # says what is wrong with it, if anything
        raise problem("Pass two request bodies, or Operit's log.")
