"""The report's sections on what the treatments did."""

import polars as pl

from phenolens.columns import PLATE, bare
from phenolens.errors import counted
from phenolens.profiling.assess.mechanisms import SEPARATOR
from phenolens.profiling.design import IS_CONTROL, NAME
from phenolens.profiling.findings import MOST_TREATMENTS, Findings
from phenolens.profiling.interpret.contrasts import ALIKE
from phenolens.profiling.interpret.dendrogram import FIRM
from phenolens.profiling.interpret.prediction import KNOWN, PREDICTED, PROBABILITY, SCORED, Prediction
from phenolens.profiling.interpret.prediction_plots import MOST_CLASSES, confusion_plot
from phenolens.profiling.report.headings import heading, table_of
from phenolens.profiling.report.scores import null_plot, precision_plot
from phenolens.profiling.result import ProfileResult, ranked
from phenolens.profiling.settings import FIELD_EMBEDDINGS, TILES
from phenolens.report import Block, KeyFigures, Plot, Section

_CONTRASTS = 4
_NOT_CELLS: dict[str | None, str] = {TILES: "tile", FIELD_EMBEDDINGS: "field"}
_MEASURES = "wells", "viability", "effect_size", "map", "q", "active", "replicate_similarity", "replicating"


def treatments(result: ProfileResult) -> Section:
    pooled = result.compounds
    tested, unit = (result.treatments, "treatments") if pooled is None else (pooled, "compounds")
    figures: list[tuple[str, object]] = [(unit.capitalize(), tested.height), ("Wells", result.profiles.height)]
    for name, form in (("active", ".0%"), ("replicating", ".0%"), ("map", ".2f")):
        if tested[name].count():
            figures.append(("Mean mAP" if name == "map" else heading(name), format(tested[name].mean(), form)))
    text = (
        "Mean average precision (mAP) is 1 if a treatment's wells are all more like each other than like any control. "
        f"A treatment is active if that beats chance, at a false-discovery rate of {100 * result.settings.rate:g}%. "
        "It replicates if its wells are more alike than 95% of random groups of wells."
    )
    blocks: list[Block] = [KeyFigures([*figures, ("Features", len(result.features))])]
    if tested["active"].count():
        blocks.append(Plot(precision_plot(tested, f"Activity of {unit}")))
    if tested["replicating"].count():
        blocks.append(Plot(null_plot(tested, result.null, result.settings.measure, f"Replication of {unit}")))
    nearest = "neighbour", "neighbour_similarity"
    if pooled is not None:
        text += " Most treatments have one well, so each compound is also tested with its doses as its replicates."
        blocks.append(table_of(ranked(pooled), NAME, *_MEASURES, *nearest, caption="Compounds, with doses pooled."))
    caption = "The strongest first. The nearest is another compound."
    if result.treatments["viability"].count():
        caption += " Viability is the cell count over the controls'."
    blocks.append(table_of(ranked(result.treatments), NAME, *_MEASURES, *nearest, caption=caption))
    return Section("Treatments", text, blocks)


def mechanisms(result: ProfileResult) -> Section | None:
    if not (truth := result.design.truth) or "nsc" not in result.scores:
        return None
    called = result.treatments.drop_nulls("nsc")
    batches = ", and among those of other batches (NSCB)" if "nscb" in result.scores else ""
    text = (
        f"Each treatment is given the {bare(truth)} of its nearest neighbour among other compounds (NSC){batches}. "
        "A mechanism with one compound is not scored. Brackets hold 95% intervals."
    )
    scores = {name.upper(): result.scores[name] for name in ("nsc", "nscb") if name in result.scores}
    blocks: list[Block] = [
        KeyFigures([(f"{name}, of {score.count:,} treatments", f"{score:.0%}") for name, score in scores.items()]),
    ]
    # A grid would show a call of `a|b` for `a`, which is right, among the wrong ones.
    if called[truth].n_unique() <= MOST_CLASSES and not called[truth].str.contains(SEPARATOR, literal=True).any():
        blocks.append(Plot(confusion_plot(called[truth], called["nsc_call"], "Calls of the nearest other compound")))
    else:
        found = called.group_by(truth).agg(treatments=pl.len(), right=pl.sum("nsc"))
        blocks.append(table_of(found.sort(-(pl.col("right") / pl.col("treatments")), truth), caption="By mechanism."))
    if (wrong := called.filter(~pl.col("nsc"))).height:
        blocks.append(table_of(wrong, NAME, truth, "nsc_call", "nscb_call", "active", caption="Wrong calls.", shown=6))
    if (new := ranked(result.treatments).filter(pl.col(truth).is_null())).height:
        caption = "Suggestions for treatments whose mechanism is not known. That of an inactive one means little."
        blocks.append(table_of(new, NAME, "nsc_call", "nscb_call", "active", caption=caption, shown=6))
    return Section("Mechanisms", text, blocks)


def likeness(result: ProfileResult, found: Findings) -> Section | None:
    blocks: list[Block] = []
    if tree := found.dendrogram:
        count = len(tree.names)
        title = "Dendrogram of " + ("treatments" if count == result.treatments.height else f"the {count} strongest")
        caption = (
            f"Average linkage of mean profiles. {(tree.support[:-1] >= FIRM).sum()} of {count - 2} branches recur in "
            f"{FIRM:.0%} or more of 100 resamples of wells and features."
        )
        blocks.append(Plot(tree.plot(title), caption))
    design = result.design
    colours, kind = list(design.context[:1]), design.truth or design.compound
    strongest = ranked(result.treatments)[kind].drop_nulls().head(MOST_TREATMENTS).to_list()
    if result.profiles[PLATE].n_unique() > 1:
        colours.append(design.batch or PLATE)
    for each in found.maps:
        if each.edges is not None:
            caption = "The shortest lines that join all treatments. Only the lines have a meaning, not the places."
            blocks.append(Plot(each.plot(kind, "Spanning tree of treatments", first=strongest), caption))
            continue
        title, controls = f"{each.method} of wells, by ", each.profiles.metadata[IS_CONTROL].to_numpy()
        caption = f"{len(each.points):,} of the wells." if len(each.points) < result.profiles.height else ""
        blocks.append(Plot(each.plot(kind, title + bare(kind), controls=controls, first=strongest), caption))
        blocks += [Plot(each.plot(colour, title + bare(colour))) for colour in dict.fromkeys(colours)]
    text = "Treatments that act alike lie together. Plates and batches should not."
    if result.settings.by_direction:
        text += " On the maps every profile has the length 1, so that direction counts and not strength."
    if any(each.step.on_controls for each in result.recipe.steps):
        text += " The recipe was fitted on the controls, so they lie closer together than new ones would."
    return Section("Likeness", text, blocks) if blocks else None


def features(result: ProfileResult, found: Findings) -> Section | None:
    if not found.contrast or found.features is None:
        return None
    compound = result.design.compound
    leaders = ranked(result.treatments).head(len(found.strongest)).unique(compound, keep="first", maintain_order=True)
    blocks: list[Block] = [Plot(found.contrast.plot(name)) for name in leaders[NAME].head(_CONTRASTS)]
    caption = f"Three for each of {counted(len(found.strongest), 'treatment')}; distinguishing_features.csv has ten."
    blocks.append(
        table_of(
            found.features.drop("t", "p").group_by("treatment", maintain_order=True).head(3), caption=caption, shown=6
        )
    )
    if found.related:
        blocks.append(
            Plot(
                found.related.plot("Dendrogram of the leading features"), "How they rise and fall together over wells."
            )
        )
    text = (
        "Features as they were measured, in standard deviations of the plate's controls, the surest first. "
        f"One that correlates by {ALIKE} or more with a feature above it is passed over."
    )
    return Section("What sets treatments apart", text, blocks)


def relation(found: Findings) -> Section | None:
    if not (line := found.relation):
        return None
    text = (
        f"How far each treatment's {line.y} departs from what its {line.x} would predict in controls, in standard "
        "deviations of the controls about their line."
    )
    return Section("A relation between features", text, [Plot(line.plot()), table_of(line.table, shown=6)])


def prediction(found: Prediction | None) -> Section | None:
    if not found:
        return None
    table, target = found.table, bare(found.target)
    text = (
        f"Scores are of {counted(int(table[SCORED].sum()), 'profile')}, each predicted without its {found.held_out}. "
    )
    if untested := table[KNOWN].count() - table[SCORED].sum():
        text += f"{untested:,} more are of a class that was then left with no example, and cannot be tested. "
    figures = [
        (heading(name), f"{score.value:.2f} ({score.low:.2f} to {score.high:.2f})")
        for name, score in found.scores.items()
    ]
    blocks: list[Block] = [KeyFigures(figures)]
    if found.classes is None or found.classes.height <= MOST_CLASSES:
        blocks.append(Plot(found.plot()))
    if found.classes is not None:
        blocks.append(table_of(found.classes.sort(-pl.col("recall"), "class"), caption="By class.", shown=6))
    if (new := table.filter(pl.col(KNOWN).is_null())).height:
        new = new.sort(PROBABILITY if PROBABILITY in new.columns else PREDICTED, descending=True, maintain_order=True)
        blocks.append(table_of(new, NAME, PREDICTED, PROBABILITY, caption=f"Treatments whose {target} is not known."))
    return Section(f"Prediction of {target}", text + "Brackets hold 95% intervals.", blocks)


def cells(result: ProfileResult, found: Findings) -> Section | None:
    if not (tree := found.tree):
        return None
    text = (
        f"A sample of {counted(len(tree.cells), 'cell')} in {len(tree.places)} states, each joined to its nearest. "
        "These treatments move most cells: into the red states and out of the blue. A node's area shows its cells."
    )
    if row := _NOT_CELLS.get(result.settings.features):
        text += f" Here a {row} stands in for a cell."
    blocks, own = [Plot(tree.plot())], []
    if found.features is not None:
        leading = found.features.group_by("treatment", maintain_order=True).first()["feature"]
        own = [name for name in leading.unique(maintain_order=True) if name in tree.cells.features]
        blocks += [Plot(tree.plot_feature(name)) for name in own[:2]]
    for each in found.cell_maps:
        caption = f"{counted(len(each.points), 'cell')} of all treatments."
        blocks.append(Plot(each.plot(next(iter(own), None), f"{each.method} of cells"), caption))
    return Section("Single cells", text, blocks)
