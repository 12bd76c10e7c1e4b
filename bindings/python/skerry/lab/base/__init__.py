"""What all parts of the lab use: files, documents, secrets and background processes."""
