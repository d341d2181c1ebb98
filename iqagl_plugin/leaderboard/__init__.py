"""Ranking metrics on rated sets, and the reports of it."""
