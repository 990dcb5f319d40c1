"""One plot per statistic. Each takes an optional Axes and returns it, and leaves the global style
alone."""
