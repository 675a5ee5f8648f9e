"""Copies of what an action is about to destroy, and putting them back."""
