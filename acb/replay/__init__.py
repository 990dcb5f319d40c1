"""Replay an account under another policy, and plan from the replays.

One replay: `rows` lays out an agent's requests. From those, `reads` learns what the cache gives
back, and `summary_sizes` what a summary takes. Under a `policy`, `windows` works out each prompt's
size, and `runs` what is read and paid.

From replays: `remedies` is the table of policies that a user could adopt, and `planner` ranks them.
`fix` prices the old way after a change.
"""
