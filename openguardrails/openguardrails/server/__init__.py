"""The decision server: the OGR v1.0 HTTP API over `Guard`. All its state is in the store.

A worker is two processes. One speaks HTTP and keeps the deadline (`app`), and the other judges (`process`).
"""
