"""Servers that refuse a banned client, and the clients that connect to them."""
