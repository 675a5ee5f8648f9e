"""Read Makefiles as GNU make does, and act out their recipes."""
