"""The training loop and its parts. Nothing here knows which model it trains."""
