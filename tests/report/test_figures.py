import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg

from phenolens.imaging.tiling import Box
from phenolens.report import cell_map, histogram, plate_heat_map
from phenolens.wells import Well

NOT_MATHS = r"$\cost_^$"


def drawn(figure):
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3].astype(int)


@pytest.mark.parametrize("last", [Well(2, 3), Well(8, 12), Well(32, 48)])
def test_wells_have_their_colours_and_an_absent_one_is_not_zero(last):
    figure = plate_heat_map({Well(1, 2): 0, Well(1, 3): np.nan, last: 9}, title=NOT_MATHS, label=NOT_MATHS)
    pixels, axes = drawn(figure), figure.axes[0]

    def colour(well):
        x, y = axes.transData.transform((well.column - 1, well.row - 1))
        return pixels[int(y), int(x)]

    assert colour(Well(1, 2)) == pytest.approx(colormaps["viridis"](0.0, bytes=True)[:3], abs=1)
    assert colour(last) == pytest.approx(colormaps["viridis"](1.0, bytes=True)[:3], abs=1)
    assert min(colour(Well(2, 1)).min(), colour(Well(1, 3)).min()) > 170
    assert f"{last.row * last.column - 2:,} wells" in axes.get_xlabel()


def test_a_histogram_accounts_for_every_value():
    axes = histogram([*np.linspace(0, 1, 999), 1e9, np.nan, np.inf], label="Area").axes[0]
    assert axes.patches[0].get_data().values.sum() == 999
    assert axes.get_title("right") == "median 0.501, 1 beyond the axis, 2 missing"


def test_whole_numbers_do_not_make_a_comb():
    counts = histogram(np.tile(np.arange(100), 20), label="Spots").axes[0].patches[0].get_data().values
    assert set(counts) == {40}


@pytest.mark.parametrize("values", [[], [np.nan], [0.25], [3, 3], [0.1 + 0.2, 0.3], [1e18]])
def test_plots_of_next_to_nothing_can_be_drawn(values):
    drawn(histogram(values, label=NOT_MATHS, title=NOT_MATHS))
    drawn(plate_heat_map({Well(1, at + 1): value for at, value in enumerate(values)}, title="", label=""))


def test_cell_density_is_per_square_millimetre_and_in_the_right_corner():
    # 10,000 cells on the top right quarter of 2 × 1 mm.
    x, y = np.meshgrid(np.linspace(2010, 3990, 100), np.linspace(5, 995, 100))
    axes = cell_map(x.ravel(), y.ravel(), Box(0, 0, 4000, 2000), pixel_size=0.5).axes[0]
    density = axes.images[0].get_array().filled(0)
    assert density.mean() == pytest.approx(5000)
    assert density[2, -3] > 0 == density[-3, -3] == density[2, 2]
    assert (axes.get_xlabel(), axes.yaxis_inverted()) == ("x (µm)", True)


def test_few_cells_are_dots_and_no_pixel_size_is_guessed():
    figure = cell_map([3], [4], Box(0, 0, 10, 8), pixel_size=None, background=np.zeros((4, 5, 3), np.uint8))
    drawn(figure)
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[3, 4]]
    assert figure.axes[0].get_xlabel() == "x (pixels)"
