"""The file format of trained heads, and the shipped head."""
