"""Measurements of the kit itself. docs/performance.md and docs/findings.md hold their results."""
