"""The types that cross between the stages."""
