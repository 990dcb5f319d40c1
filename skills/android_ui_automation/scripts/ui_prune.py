"""Prune an Android UI dump to one line per anchor. Run with --help."""

import sys

sys.dont_write_bytecode = True  # Operit lists every file of a Skill in the prompt

if __name__ == "__main__":
    from acb_prune.cli import main

    sys.exit(main(sys.argv[1:]))
