"""The command line: the only part that sees every package."""
