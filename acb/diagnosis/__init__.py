"""Why each request missed the cache, and what that cost. Start reading at `frame.py`."""
