"""Carrying a tree's gates over to other images."""

from statistics import median

from phenolens.errors import Problem, listing
from phenolens.phenotyping.changes import Gate
from phenolens.phenotyping.snapshot import Snapshot


def carried_gates(
    now: Snapshot, saved: list[Gate], *, replace: bool
) -> tuple[list[Gate], list[Problem], list[Problem]]:
    """The gates to set, what was assumed, and what was left out.

    An image takes the gate of its namesake, or else the one for all images, or else the median of the images'.
    Gates that the study has were set for its own staining, and stay unless `replace` is asked for.
    """
    gates, borrowed, kept, lacking = list[Gate](), [], [], []
    for feature in dict.fromkeys(gate.feature for gate in saved):
        if feature not in now.cells.features:
            lacking.append(Problem(f"The gate on {feature}", "the cells lack that feature"))
            continue
        own = {gate.image: gate for gate in saved if gate.feature == feature}
        middle = {"threshold": median(gate.threshold for gate in own.values()), "image": None}
        general = own.get(None) or next(iter(own.values())).model_copy(update=middle)
        wanted = {image: own.get(image, general) for image in now.cells.images}
        present = {image: gate.threshold for image in wanted if (gate := now.gate(feature, image))}
        differing = [image for image, gate in wanted.items() if present.get(image) != gate.threshold]
        changed = [image for image in differing if replace or image not in present]
        if len(changed) < len(differing):
            kept.append(feature)
        if None not in own and any(image not in own for image in changed):
            borrowed.append(feature)
        if len(changed) == len(wanted):
            gates += [general, *(own[image] for image in changed if image in own)]
        else:
            gates += [wanted[image].model_copy(update={"image": image}) for image in changed]
    reasons = (
        (borrowed, "were set on other images; check that they suit this staining"),
        (kept, "stay as this study has them, not as the tree does; --replace-gates takes the tree's"),
    )
    return gates, [Problem(f"The gates on {listing(names)}", why) for names, why in reasons if names], lacking
