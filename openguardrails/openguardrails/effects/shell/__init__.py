"""The shell: a parser, and an interpreter that runs nothing."""
