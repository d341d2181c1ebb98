"""The errors that a user can cause and mend. Their messages name the cause and the remedy."""


class IqaglError(Exception):
    """Base of the errors that the command line prints without a traceback."""


class ImageError(IqaglError, ValueError):
    """An image cannot be read, or a pair cannot be scored."""


class TableError(IqaglError, ValueError):
    """A table of pairs is malformed, or names files that do not exist."""


class ConfigError(IqaglError, ValueError):
    """An option is unknown, or has a value that cannot work."""


class WeightsError(IqaglError, RuntimeError):
    """A head or a backbone is missing, damaged or not the expected one."""


class TrainingError(IqaglError, RuntimeError):
    """A training run cannot start or cannot go on."""
