"""One plot for each statistic.

A plot draws on `ax` if that is given, returns the Axes, and leaves matplotlib's global style alone.
Several accounts can share one Axes: each then gets a colour of its own, and `label` names it.
"""
