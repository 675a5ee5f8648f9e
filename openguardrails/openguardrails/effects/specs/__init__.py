"""What is known of programs, as data. `policy.programs` has the format."""
