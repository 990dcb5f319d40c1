"""Score the chats of Operit, Claude Code and Codex, and hand them off. Standard library only: this
runs on a phone."""
