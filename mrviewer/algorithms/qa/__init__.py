"""Scanner quality: where to measure, and noise, uniformity, ghosts, change and stability."""
