"""Which of the log's entries about labellings are still in force, after reruns, renamings and deletions."""

from collections.abc import Iterable

from phenolens.phenotyping.changes import Change, ClassEdit, Label, LabellingDeletion, NewLabelling


def in_force(changes: Iterable[Change]) -> list[Change]:
    """The standing changes, oldest first, with every class under today's name.

    A deletion voids all that went before it for that labelling. A rerun voids the edits of the computed classes,
    unless these mean what they did. People's labels outlast it, and keep the names that they were last given.
    """
    kept: list[Change] = []
    latest: dict[str, NewLabelling] = {}
    for change in changes:
        if isinstance(change, LabellingDeletion):
            latest.pop(change.labelling, None)
            kept = [each for each in kept if _subject(each) != change.labelling]
            continue
        if isinstance(change, NewLabelling):
            if not (change.name in latest and change.means_the_same_as(latest[change.name])):
                kept = [each for each in kept if not (isinstance(each, ClassEdit) and each.labelling == change.name)]
            latest[change.name] = change
        elif isinstance(change, ClassEdit):
            kept = [_followed(each, change) for each in kept]
        kept.append(change)
    return kept


def _subject(change: Change) -> str | None:
    if isinstance(change, NewLabelling):
        return change.name
    return change.labelling if isinstance(change, Label | ClassEdit) else None


def _followed(change: Change, edit: ClassEdit) -> Change:
    if isinstance(change, NewLabelling):
        return change.model_copy(update={"within": edit.follow(change.within)})
    if isinstance(change, Label) and change.labelling == edit.labelling and change.name:
        return change.model_copy(update={"name": edit.successors(change.name)[0]})
    return change
