"""The page that `limpid ui` serves."""
