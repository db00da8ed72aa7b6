"""Grouping kernels into operators, and rolling their metrics up."""
