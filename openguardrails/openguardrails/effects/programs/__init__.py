"""What we know about programs: handlers that follow data, and the code that acts out their specs."""
