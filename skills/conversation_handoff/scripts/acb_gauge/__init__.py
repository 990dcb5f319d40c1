"""Score the chats of Operit, Claude Code and Codex, and hand them off.

This runs on a phone, so it uses only the standard library.
"""
