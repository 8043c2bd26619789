"""Where sessions are kept. A store holds numbered records, and knows nothing of tools or turns."""
