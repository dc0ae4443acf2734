"""How long work tells whoever is waiting for it how far it has come."""


class Progress:
    """Silent. The command line and the workbench each override it."""

    def update(self, title: str, done: int, total: int) -> None:
        """`done` of the `total` tasks of the stage called `title` have finished."""

    def note(self, message: str) -> None:
        """Something that the user should know while waiting."""
