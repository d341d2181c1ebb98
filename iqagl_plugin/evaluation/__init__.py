"""Scoring many pairs, and how well scores agree with ratings."""
