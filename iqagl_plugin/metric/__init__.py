"""The public API: scores, maps, the loss and the export. It works without pyiqa."""
