"""What a training run needs apart from pyiqa's loop."""
