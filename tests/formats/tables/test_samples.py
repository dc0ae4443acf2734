import pytest
import xlsxwriter

from phenolens.errors import InputError
from phenolens.formats.tables import read_samples, sample_keys


@pytest.fixture
def read(tmp_path):
    def read(content):
        """Text as CSV, or sheets' texts as a workbook; the columns without their prefix."""
        path = tmp_path / ("map.csv" if isinstance(content, str) else "map.xlsx")
        if isinstance(content, str):
            path.write_text(content)
        else:
            with xlsxwriter.Workbook(path) as workbook:
                for name, text in content.items():
                    sheet = workbook.add_worksheet(name)
                    for line, row in enumerate(text.splitlines()):
                        sheet.write_row(line, 0, [int(x) if x.isdigit() else x for x in row.split(",")])
        frame = read_samples(path)
        assert all(name.startswith("Metadata_") for name in frame.columns)
        return frame.rename(lambda name: name.removeprefix("Metadata_")).to_dict(as_series=False)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "plate,well,dose\n00123,A1,0.50\n1E3,b12,NA\n",
        "Assay_Plate_Barcode\twell_position\tdose\n00123\tA01\t0.50\n1E3\tB12\tNA\n",
        "Metadata_Plate;ROW;Column;metadata_dose\n00123;1;1;0,50\n1E3;B;12;NA\n1E3;2;12;NA\n",
    ],
)
def test_long_maps(read, text):
    assert read(text) == {"Plate": ["00123", "1E3"], "Well": ["A01", "B12"], "dose": ["0.50", "NA"]}


def test_sample_names_the_image_only_where_nothing_else_does(read):
    assert read("sample,Label\nROI1,a\n") == {"Image": ["ROI1"], "Given_Label": ["a"]}
    assert read("well,sample\nA1,s\n") == {"Well": ["A01"], "sample": ["s"]}


def test_site_and_time_are_keys_when_they_count_or_tell_rows_apart(read):
    assert read("well,field,time\nA1,01,24 h\n") == {"Well": ["A01"], "Site": ["1"], "time": ["24 h"]}
    assert list(read("image,site\na,liver\n")) == ["Image", "site"]
    assert list(read("well,time\nA1,early\nA1,late\n")) == ["Well", "Time"]


@pytest.mark.parametrize(
    "content",
    [
        "Drug,1,2\nA,1E4,\nB,,x\n,,\nDose,1,2\nA,5,\nB,,7\n",
        "Drug,1,2,,Dose,1,2\nA,1E4,,,A,5,\nB,,x,,B,,7\n",
        "Drug\n,01,02\na,1E4\nb,,x\nDose\n,01,02\na,5\nb,,7\n",
        {"Drug": ",1,2\nA,1E4\nB,,x", "Dose": ",1,2\nA,5\nB,,7", "Notes": "Made on Monday"},
    ],
)
def test_grids(read, content):
    assert read(content) == {"Well": ["A01", "B02"], "Drug": ["1E4", "x"], "Dose": ["5", "7"]}


@pytest.mark.parametrize(
    "content",
    [
        {"left": "Drug,1,2\nA,x", "right": "Drug,1,2\nA,y"},
        {"left": "well,Drug\nA1,x", "right": "well,Drug\nA1,y"},
        "left\nDrug,1,2\nA,x\n\nright\nDrug,1,2\nA,y\n",
    ],
)
def test_sheets_or_blocks_that_say_the_same_things_are_plates(read, content):
    assert read(content) == {"Plate": ["left", "right"], "Well": ["A01", "A01"], "Drug": ["x", "y"]}


def test_a_long_table_is_not_mistaken_for_a_grid(read):
    assert read("well,group,a,b\nA1,,1,2\nA2,B,1,2\n")["Well"] == ["A01", "A02"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("well,dose\nA1,1\n\nA01,2\n", "line 4: A01 is listed twice, with '1' and '2' for dose"),
        ("Title\nwell,dose\nA1,1\nA49,2\n", "line 4: 'A49' is not a well"),
        ("plate,well\nP,A1\n,A2\n", "line 3: 'plate' is blank"),
        ("Drug,1,2\nA,a,a\n8,b,b\n", "line 3: '8' is not a row letter"),
        ("spot,kind\nA1,control\nA2,sample\nA3,sample\n", "does not say which images"),
        ({"one": "well,x\nA1,a", "two": "wel,x\nA1,a\nA2,b"}, "sheet 'two' does not say"),
    ],
)
def test_refusals_name_the_line(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_real_layouts(data):
    grid = read_samples(data / "screens/plate-maps/plater-grid-example-1.csv")
    assert grid.height == 96
    assert grid.row(0) == ("A01", "A", "100", "E. coli", "98")
    sheets = read_samples(data / "screens/plate-maps/tidyplate-example_96_well.xlsx")
    assert sample_keys(sheets) == ["Metadata_Plate", "Metadata_Well"]
    assert sheets.shape == (3 * 96, 2 + 7)
