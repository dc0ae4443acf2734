"""Measuring from file to file, with no study."""

from pathlib import Path
from typing import Annotated

import typer

import phenolens
from phenolens.cli.options import Scheduler, Workers
from phenolens.cli.terminal import terminal_runner
from phenolens.errors import counted
from phenolens.pipeline.settings import COLOCALISE_HELP, COSTES_HELP, EXTRA_HELP, MASK_PLANES_HELP


def quantify(
    images: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE...", help="One image, or one file for each channel of a field."),
    ],
    *,
    mask: Annotated[Path, typer.Option(metavar="PATH", help="The cells' label mask.")],
    nuclei_mask: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A mask of nuclei, each with its cell's label.")
    ] = None,
    mask_planes: Annotated[str | None, typer.Option(metavar="CELLS[,NUCLEI]", help=MASK_PLANES_HELP)] = None,
    markers: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Names of the channels, as in MCMICRO's markers.csv.")
    ] = None,
    channels: Annotated[
        str | None, typer.Option(metavar="A,B", help="Names of the channels, in order. Default: from the files.")
    ] = None,
    features: Annotated[str, typer.Option(metavar="SET", help="What to measure: markers, basic or full.")] = "markers",
    colocalise: Annotated[str | None, typer.Option(metavar="A,B", help=COLOCALISE_HELP)] = None,
    costes: Annotated[bool, typer.Option("--costes", help=COSTES_HELP)] = False,
    extra: Annotated[str | None, typer.Option(metavar="A,B", help=EXTRA_HELP)] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TABLE", help="The cell table: .csv, .tsv, .xlsx or .parquet.")
    ],
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure the cells of a mask in an image, and write their table."""
    from phenolens.files import refuse_overwriting
    from phenolens.formats.tables import check_table_path, write_table

    check_table_path(output)
    refuse_overwriting([output], [markers] if markers else [])
    with terminal_runner(workers, scheduler) as runner:
        cells = phenolens.quantify(
            images,
            mask,
            nuclei_mask=nuclei_mask,
            mask_planes=mask_planes,
            markers=markers,
            channels=channels,
            features=features,
            colocalise=colocalise,
            costes=costes,
            extra=extra,
            runner=runner,
        )
        write_table(cells, output)
    typer.echo(f"Wrote {counted(cells.height, 'cell')} x {counted(cells.width, 'column')} to {output}")
