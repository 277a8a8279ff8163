"""Inference for any `Model`. Nothing here imports a family."""
