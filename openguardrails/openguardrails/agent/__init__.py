"""What an agent talks to: the guard, its sessions, and `authorize`."""
