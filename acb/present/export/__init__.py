"""Figures and the report as files. This is the only layer that needs both the words and the
plots."""
