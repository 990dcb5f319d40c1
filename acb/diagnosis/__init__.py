"""Each request with its signs, cause, trigger and costs. `frame` puts them together."""
