"""SwanSphere: streaming spatial audio from panoramic video and text."""
