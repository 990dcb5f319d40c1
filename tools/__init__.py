"""What keeps the generated files current."""
