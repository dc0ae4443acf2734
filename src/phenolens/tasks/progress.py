"""How long work tells whoever is waiting for it how far it has come."""


class Progress:
    """Silent. The command line and the workbench each override it."""

    def update(self, title: str, done: int, total: int) -> None:
        """`done` of the `total` tasks of the stage called `title` have finished."""

    def note(self, message: str) -> None:
        """Something that the user should know while waiting."""


class Prefixed(Progress):
    """The progress of one part of a job, under that part's name."""

    def __init__(self, whole: Progress, prefix: str) -> None:
        self._whole, self._prefix = whole, prefix

    def update(self, title: str, done: int, total: int) -> None:
        self._whole.update(self._prefix + title, done, total)

    def note(self, message: str) -> None:
        self._whole.note(self._prefix + message)
