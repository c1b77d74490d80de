"""Pythran kernels. They do not check bounds, so only wrappers that validate input call them."""
