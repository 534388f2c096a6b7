"""The Fusion task: fusing evidence, and deciding on it."""
