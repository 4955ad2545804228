"""First-order ambisonics without a learned model: reading, binaural rendering and spatial captions."""
