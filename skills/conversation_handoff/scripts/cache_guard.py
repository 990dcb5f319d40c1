"""The hook that warns before a cold cache is paid for again, and the status line. Run with --help."""

import sys

sys.dont_write_bytecode = True

if __name__ == "__main__":
    try:
        from acb_gauge.guard import main

        main(sys.argv[1:])
    except Exception:  # a fault here must never stop the user's work, nor put text in the model's context
        pass
