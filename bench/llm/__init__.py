"""Replies of a language model, and the ways to read their usage in nginx."""
