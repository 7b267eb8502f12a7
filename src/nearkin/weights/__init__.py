"""Counts to weights, and the unit vectors that the joins take."""
