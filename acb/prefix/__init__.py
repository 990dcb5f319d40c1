"""Tools for request bodies and prompts: where a prefix broke, and what will break it."""
