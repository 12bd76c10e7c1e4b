"""The database of jobs, and the client that submits and follows them."""
