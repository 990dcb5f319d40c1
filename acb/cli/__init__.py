"""The `acb` command. Each subcommand imports what it needs, so that --help starts at once."""

import gc
import os
import sys

import click

from acb.cli import kit, many, prompts, questions, share
from acb.skills import CLOSED_PIPE, InputError, is_closed_pipe, prepare_console

COMMANDS = (
    questions.check,
    questions.why,
    questions.report,
    share.share,
    questions.whatif,
    many.study,
    prompts.breakeven,
    prompts.diff,
    prompts.lint,
    kit.skills,
    kit.gauge,
    kit.prune,
    kit.notebooks,
    kit.lab,
)


@click.group(commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agent-cache-boost")
def acb() -> None:
    """Is my prompt-cache hit rate a problem, and what should I do? Start with: acb check --sample

    PATH is an Operit backup or export, an agent's log folder, or a usage table. Without it,
    commands use $ACB_DATA, else my_data/, else $OPERIT_BACKUP_DIR, else the agents' usual folders.
    """


def main() -> None:
    prepare_console()
    gc.disable()  # a command is short-lived, and collecting would rescan every row that it reads
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # each thread costs start-up time
    os.environ["MPLBACKEND"] = "agg"  # figures go to files, so no window system is needed
    try:
        try:
            acb()
        finally:
            sys.stdout.flush()  # so that a full disk shows here, and not as Python exits
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        # What is still buffered can go nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(CLOSED_PIPE if is_closed_pipe(error) else f"Error: {error}")
    finally:
        gc.freeze()  # else Python collects once more as it exits
