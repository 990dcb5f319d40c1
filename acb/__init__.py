"""Is my prompt-cache hit rate a problem? Start with `acb.check(acb.load(path))`.

load, from_frame    a history as pandas frames
check, why          the verdict, and the costliest misses
plan, whatif        what to change, and what a policy of your own would save
misses              each request with its cause and cost
bill, breakdown     where the money went
findings            the published claims beside your figures
interval, compare   how sure a rate is, and one account against another
study               many accounts, each one person

docs/reference.md has these and the rest. They load on first use, so that `acb --help` does without
pandas.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acb.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name != "__all__" and (name.startswith("_") or find_spec(f"acb.{name}")):
        raise AttributeError(name)
    try:
        return getattr(import_module("acb.api"), name)
    except AttributeError:
        raise AttributeError(f"module 'acb' has no attribute {name!r}") from None


def __dir__() -> list[str]:
    return list(import_module("acb.api").__all__)
