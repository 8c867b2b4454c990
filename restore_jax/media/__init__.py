"""Restoring files: photos, folders and clips."""
