"""Cut a result into fields, free text and orders."""
