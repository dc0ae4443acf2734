"""The commands that give cells classes without training: gate, cluster, label and replay."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import phenolens
from phenolens.cli.options import Seed, StudyFolder, Workers
from phenolens.cli.terminal import print_facts, print_problems, terminal_runner
from phenolens.columns import names_in
from phenolens.errors import InputError

if TYPE_CHECKING:
    from phenolens.phenotyping.outcome import Outcome

Name = Annotated[
    str, typer.Option("--name", metavar="NAME", help="A name for the labelling that is made.", show_default=False)
]
Within = Annotated[
    str | None, typer.Option(metavar="NODE", help="Only the cells of this node of the tree. Default: all.")
]
MakeNodes = Annotated[bool, typer.Option("--make-nodes", help="Also add a node to the tree for each class.")]


def gate(
    study: StudyFolder,
    *,
    gates: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Each marker's threshold, as scimap or Gater writes them. Default: the study's own."
        ),
    ] = None,
    rules: Annotated[
        Path | None,
        typer.Option(
            metavar="TABLE", help="Which markers make each phenotype, in scimap's form. Default: NAME's earlier rules."
        ),
    ] = None,
    name: Name,
    scale: Annotated[
        Literal["log", "linear"] | None,
        typer.Option(help="The gates' units. Default: log, which is ln(1 + value) as in scimap."),
    ] = None,
    accept_proposed: Annotated[
        bool,
        typer.Option(
            "--accept-proposed", help="Where a marker has no gate, take the proposed one even if it is a guess."
        ),
    ] = False,
    within: Within = None,
    make_nodes: MakeNodes = False,
) -> None:
    """Give cells phenotypes by gates and rules."""
    work = phenolens.Workspace(study)
    outcome = phenolens.gate(
        work, rules, name=name, gates=gates, scale=scale, accept_proposed=accept_proposed, within=within
    )
    _finish(work, outcome, make_nodes)


def cluster(
    study: StudyFolder,
    *,
    k: Annotated[
        str,
        typer.Option("--k", metavar="K", help="How many clusters. Of a range such as 4-12, the best by silhouette."),
    ],
    using: Annotated[
        str | None, typer.Option(metavar="A,B", help="The features to cluster on. Default: the markers.")
    ] = None,
    within: Within = None,
    name: Name,
    method: Annotated[
        Literal["em", "kmeans", "graph"],
        typer.Option(help="A Gaussian mixture, k-means, or spectral clustering of a graph."),
    ] = "em",
    transform: Annotated[
        Literal["log", "asinh", "linear"] | None,
        typer.Option(help="How the features are transformed first. Default: chosen from their values."),
    ] = None,
    make_nodes: MakeNodes = False,
    seed: Seed = 0,
    workers: Workers = None,
) -> None:
    """Cluster cells on their markers."""
    from phenolens.phenotyping.classes.heat_map import heat_map

    ks, work = _numbers_of_clusters(k), phenolens.Workspace(study)
    work.free_labelling(name)
    with terminal_runner(workers, if_stopped="Stopped; the study is unchanged.") as runner:
        options: dict[str, Any] = {"using": names_in(using), "within": within, "method": method, "seed": seed}
        options |= {"transform": transform, "runner": runner}
        chosen = ks[0] if len(ks) == 1 else _scan(work, ks, options)
        outcome = phenolens.cluster(work, chosen, name=name, **options)
    rows = heat_map(work.now(), name).rows
    _finish(work, outcome, make_nodes, {row.name: f"high in {', '.join(row.high)}" for row in rows if row.high})


def label(
    study: StudyFolder,
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="A table with each cell's image, id and class.", show_default=False)
    ],
    *,
    name: Name,
    column: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of classes. Default: found by its name.")
    ] = None,
    image: Annotated[
        str | None, typer.Option(metavar="NAME", help="The image that the cells are of, if the table does not say.")
    ] = None,
    make_nodes: MakeNodes = False,
) -> None:
    """Bring in cells' classes from another tool's table."""
    work = phenolens.Workspace(study)
    _finish(work, phenolens.import_labelling(work, table, name=name, column=column, image=image), make_nodes)


def replay(
    study: StudyFolder,
    tree: Annotated[Path, typer.Argument(metavar="TREE", help="What `export STUDY tree` wrote.", show_default=False)],
    *,
    replace_gates: Annotated[
        bool, typer.Option("--replace-gates", help="Use the tree's gates even where the study has its own.")
    ] = False,
    workers: Workers = None,
) -> None:
    """Run an exported tree's gates, clusterings and classifiers on this study."""
    with terminal_runner(workers, if_stopped="Stopped; the study is unchanged.") as runner:
        replayed = phenolens.replay(study, tree, replace_gates=replace_gates, runner=runner)
    print_facts(replayed.summary())
    print_problems("Not carried over", replayed.left_out, everything=True)
    print_problems("Warnings", replayed.warnings, everything=True)


def _numbers_of_clusters(typed: str) -> range:
    found = re.fullmatch(r"\s*(\d{1,6})\s*(?:(?:-|–|:|\.\.)\s*(\d{1,6})\s*)?", typed)
    if not found or int(found[2] or found[1]) < int(found[1]):
        raise InputError(f"--k is '{typed}'. Give a whole number, or a range such as 4-12.")
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def _scan(work: "phenolens.Workspace", ks: range, options: dict[str, Any]) -> int:
    scores = phenolens.scan_clusters(work, ks, **options)
    best = max(scores, key=lambda score: -1 if score.silhouette is None else score.silhouette)
    typer.echo(f"{'k':>3}  {'Silhouette':>10}  {'BIC':>12}")
    for score in scores:
        silhouette = "" if score.silhouette is None else f"{score.silhouette:.3f}"
        bic = "" if score.bic is None else f"{score.bic:,.0f}"
        typer.echo(f"{score.k:>3}  {silhouette:>10}  {bic:>12}" + "  kept: the best silhouette" * (score is best))
    return best.k


def _finish(
    work: "phenolens.Workspace", outcome: "Outcome", make_nodes: bool, remarks: dict[str, str] | None = None
) -> None:
    print_facts(outcome.summary())
    print_facts(outcome.class_lines(remarks or {}))
    for note in outcome.notes:
        typer.echo(f"Note: {note}", err=True)
    if make_nodes:
        phenolens.make_nodes(work, outcome.labelling.name)
