"""Which conversations should be handed off? Run with --help."""

import sys

sys.dont_write_bytecode = True  # Operit lists every file of a Skill in the prompt

if __name__ == "__main__":
    from acb_gauge.cli import main

    sys.exit(main())
