import polars as pl
from playwright.sync_api import expect

from phenolens import Inputs


def test_a_square_of_the_enrichment_map_selects_its_two_classes(open_bench, make_study, data):
    path = data / "tissue" / "labelled-tables" / "mibi_tnbc_keren_p6.csv.gz"
    sizes = dict(pl.read_csv(path, null_values="NA")["cellType"].value_counts().rows())
    bench = open_bench(make_study("tumour", Inputs(path)))
    bench.show(panels=["spatial"], settings={"spatial": {"labelling": "Metadata_cellType"}})
    panel = bench.panel("Spatial")
    panel.get_by_role("button", name="Measure").click()
    panel.get_by_role("table", name="Enrichment").get_by_title("Immune, Keratin+Tumour:").click(timeout=60_000)
    bench.settle()
    assert bench.count("selected") == sizes["Immune"] + sizes["Keratin+Tumour"]
    expect(panel.get_by_role("row", name=f"Whole image Immune {sizes['Immune']:,}")).to_be_visible()
