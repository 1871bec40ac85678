"""Estimators and classifiers, as plain nn.Modules."""
