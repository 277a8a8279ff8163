"""A fit: how it is made, laid out, saved and opened."""
