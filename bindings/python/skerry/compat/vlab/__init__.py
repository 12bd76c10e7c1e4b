"""The client of dAIEdge VLab, on top of the lab."""
