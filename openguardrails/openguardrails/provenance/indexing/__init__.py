"""Store the fingerprints of what was read, and look words up in them."""
