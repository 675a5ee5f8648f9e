"""A stand-in with the shape of the harness that runs `browser_exec`'s code."""
