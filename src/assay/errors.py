"""The errors that users see. Code tells them apart by class, and never by their text."""


class AssayError(Exception):
    """A problem that the user can put right. Its message says what, where and how.

    The command line shows it with no traceback.
    """


class ConfigError(AssayError):
    """A study's config or task file is missing or invalid, or has left its frozen plan."""


class IntegrityError(AssayError):
    """A record or a bundle does not check out, so no result may be taken from it."""

    def __init__(self, message: str, *, finding: str | None = None) -> None:
        super().__init__(message)
        self.finding = finding or message
        """What is wrong, without the advice that only the record's owner can follow."""


class NotFound(AssayError, LookupError):
    """The study has no such table, run or transcript."""


class Unfinished(AssayError):
    """Results were asked of a study that is not yet sealed, graded and witnessed."""


class Halted(AssayError):
    """The stop-loss halted the study. Its finished runs are kept."""

    def __init__(self, message: str = "The stop-loss halted the study.") -> None:
        super().__init__(message)


class Interrupted(AssayError):
    """Ctrl-C or another signal stopped the work. Its finished runs are kept."""

    def __init__(
        self, message: str = "Interrupted. Finished runs are kept; run the same command to go on."
    ) -> None:
        super().__init__(message)


def printable(text: str) -> str:
    """Replace control characters with spaces, so that quoted text cannot steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)
