"""Image quality metrics and reports."""
