"""Downloads under a bandwidth limit: the server, and its clients."""
