"""From the model's view to a request: the budget and the repair pass."""
