"""Measures what a limit adds to a request: stock nginx's and ours, side by side."""
