"""Measurements of a proxy before a back end."""
