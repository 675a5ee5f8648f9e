"""The decision server: the OGR v1.0 HTTP API over `Guard`. All its state is in the store."""
