"""What we know about programs: handlers that follow data, and tables of consequential subcommands."""
