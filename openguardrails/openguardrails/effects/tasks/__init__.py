"""Named tasks in a project's files: finding them, and running them."""
