"""Open an Operit backup and score its conversations. Standard library only: this runs on the phone."""
