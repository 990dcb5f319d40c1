"""The answer in words: described once as blocks, with a renderer for each medium. Nothing here draws."""
