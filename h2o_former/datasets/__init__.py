"""Readers, synthetic scenes, augmentation, sampling and caches."""
