"""Holds the library."""
