"""Languages other than the shell."""
