"""Prune Android UI dumps. Standard library only, and little of that: start-up is most of a run."""
