"""Every number that is shown, computed once. Start at `Answer`, in answer.py."""

from acb.answer.answer import Answer, causes, misses

__all__ = ["Answer", "causes", "misses"]
