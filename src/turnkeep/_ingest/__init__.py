"""From anything that a caller hands in to messages. The format is detected here, and nowhere else."""
