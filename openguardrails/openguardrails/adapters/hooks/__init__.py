"""Command hooks for coding agents.

An agent starts `run`, whose `client` hands the event to the `resident` process. There a host's translator reads it, and
`judge` puts it to a session. `settings` installs the hooks, and `checks` is their doctor.
"""
