"""Scores results against labels, and compares them."""
