"""The answer as sentences, tables, plots and exported files. Nothing here works out a number."""
