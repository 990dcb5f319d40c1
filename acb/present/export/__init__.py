"""Figures and the report as files. Only these modules need both the words and the plots."""
