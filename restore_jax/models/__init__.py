"""What a model is: its interface, its name and its weights."""
