"""Training and scoring many variants of a config."""
