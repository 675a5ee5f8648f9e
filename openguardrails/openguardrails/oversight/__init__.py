"""Oversight of agents that run with nobody at the keyboard."""
