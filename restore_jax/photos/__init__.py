"""The one layer that turns files into pixels and back."""
