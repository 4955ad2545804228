"""DeAction."""
