"""The generated world that the shipped weights know: its sounds, scenes, pictures and words."""
