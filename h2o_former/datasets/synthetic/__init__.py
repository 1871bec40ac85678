"""Seeded synthetic takes, written in H2O's own layout."""

from h2o_former.datasets.synthetic.writer import generate

__all__ = ["generate"]
