"""Metrics and challenge files."""
