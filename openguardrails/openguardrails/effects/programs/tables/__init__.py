"""Consequential subcommands, by effect. The tests run each entry's example."""
