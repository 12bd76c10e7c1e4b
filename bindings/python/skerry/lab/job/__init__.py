"""One job: its command, inputs and outputs, and running it on this machine."""
