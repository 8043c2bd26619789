"""From messages to a request: the view, the budget and the repair pass."""
