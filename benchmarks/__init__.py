"""Measurements of the kit itself. docs/validation.md and docs/findings.md hold their results."""
