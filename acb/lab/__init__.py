"""The lab: a model of the prefix cache, and what it says about other policies."""
