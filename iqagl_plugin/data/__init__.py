"""Images, rating tables, splits and synthetic distortions."""
