"""Cameras, cuboids and rigid fits: pure functions on batches."""
