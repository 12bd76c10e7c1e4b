"""What all parts of the lab use: errors, files, secrets and background processes."""
