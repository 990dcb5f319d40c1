"""Finding histories in folders and zips, and handing each to its reader."""
