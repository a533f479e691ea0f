"""Compiling flows and running them durably."""
