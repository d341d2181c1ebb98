"""All that knows pyiqa, including the workarounds for its faults."""
