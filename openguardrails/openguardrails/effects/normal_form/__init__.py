"""One form for all the spellings of an action.

Two actions with the same form do the same. Whatever isn't known to be only spelling stays as it was typed.
"""
