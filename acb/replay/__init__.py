"""The lab: replay an account under another policy, and plan from the replays.

`requests` holds them as arrays. From those, `reads` learns what the cache gives back and
`summaries` what a summary takes. Under a policy made of `remedies`, `windows` works out each
prompt's size, and `replay` what is read and paid. `whatif` compares two replays, `plan` ranks the
remedies, and `fix` prices the old way after a change.
"""
