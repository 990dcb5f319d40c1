"""The hook that warns of a cold cache, and the status line. Run with --help."""

import gc
import os
import sys

sys.dont_write_bytecode = True

if __name__ == "__main__":
    if sys.hexversion < 0x03090000:
        sys.exit(1)  # the hook then tries the next Python, and says so if there is none
    gc.disable()
    try:
        from acb_gauge.guard import main

        main(sys.argv[1:])
    except Exception:
        pass  # a fault must never stop the user's work, nor put text in the model's context
    os._exit(0)  # all is written, and tidying up would take a tenth of the time
