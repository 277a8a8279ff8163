"""The steps after a fit. Each is written once, for any family."""
