"""What two or more tabs need. It is not a tab, and it imports none."""
