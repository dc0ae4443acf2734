"""The 51 faults that users of other tools have reported. Each has a test in this folder, or one that is cited here."""

import re
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
CITED = {
    (2, "ids of digits lose their zeros on saving", "https://github.com/mahmoodlab/CLAM/pull/90"): [
        "phenotyping/test_for_other_tools.py::test_ids_survive_every_round_trip",
    ],
    (3, "1E4 in a grid becomes a number", "https://github.com/ropensci/plater/issues/18"): [
        "formats/tables/test_samples.py::test_grids",
    ],
    (7, "a marker's name spoils an export", "https://github.com/saeyslab/harpy/issues/119"): [
        "phenotyping/test_for_other_tools.py::test_names_are_made_fit_for_spatialdata_and_come_back_as_they_were",
    ],
    (10, "a cell that one mask lacks shifts the rest", "https://github.com/labsyspharm/quantification/pull/29"): [
        "features/test_measure.py::test_compartments_join_on_label_with_gaps_as_null",
    ],
    (15, "a feature with no spread explodes", "https://github.com/broadinstitute/lincs-cell-painting/issues/65"): [
        "profiling/test_profile.py::test_a_feature_that_is_constant_in_the_controls_is_dropped_and_named",
    ],
    (16, "a profile with a gap scores perfectly", "https://github.com/cytomining/copairs/issues/59"): [
        "profiling/test_average_precision.py::test_identical_missing_and_zero_profiles_are_not_perfect",
    ],
    (17, "the design cannot reach significance", "https://github.com/cytomining/copairs/issues/49"): [
        "profiling/test_average_precision.py::test_two_replicates_against_sixteen_controls_show_the_smallest_p",
    ],
    (18, "sphering leaves uncentred controls correlated", "https://github.com/cytomining/pycytominer/issues/747"): [
        "profiling/steps/test_corrections.py::test_sphering_makes_uncentred_controls_white",
    ],
    (
        20,
        "wells in one position pass for replicates",
        "https://github.com/jump-cellpainting/2024_Chandrasekaran_NatureMethods_CPJUMP1/issues/25",
    ): ["profiling/test_assess.py::test_a_position_effect_passes_for_replicates_until_the_null_is_matched"],
    (23, "a patient's bags are learned and scored", "https://github.com/theislab/multimil/issues/75"): [
        "diagnosis/test_tables.py::test_nothing_about_a_held_out_patient_reaches_the_model",
        "diagnosis/test_tables.py::test_shuffled_labels_give_chance_although_each_patient_can_be_recognised",
    ],
    (25, "patches are split at random", "https://github.com/lifangda01/AdaptiveSupervisedPatchNCE/issues/6"): [
        "staining/test_stain_pairs.py::test_nothing_held_out_shares_a_group_or_a_pixel_with_training",
    ],
    (29, "20x and 40x scans are treated alike", "https://github.com/mahmoodlab/CLAM/issues/145"): [
        "staining/test_stain_rendering.py::test_a_finer_scan_gives_the_same_stain_on_its_own_pixels",
        "staining/test_stain_rendering.py::test_no_pixel_size_is_refused_unless_it_is_given",
    ],
    (32, "a virtual stain's tiles differ in colour", "https://github.com/junyanz/CycleGAN/issues/32"): [
        "staining/test_stain_rendering.py::test_any_grid_gives_the_same_sixteen_bit_picture",
    ],
    (33, "a predicted marker is stretched into signal", "https://github.com/Sanofi-Public/MIPHEI-ViT/issues/10"): [
        "staining/test_attaching.py::test_a_predicted_marker_is_measured_in_the_same_cells",
    ],
    (35, "the cells that are found depend on the tile", "https://github.com/qupath/qupath/issues/80"): [
        "pipeline/test_run.py::test_a_slide_in_tiles_equals_the_slide_whole",
    ],
    (36, "cells are found in an empty tile", "https://github.com/MouseLand/cellpose/issues/1090"): [
        "imaging/segmentation/test_net.py::test_noise_gives_nothing",
        "imaging/segmentation/test_watershed.py::test_nothing_is_found_where_there_is_nothing",
    ],
    (38, "a TIFF has its channels last", "https://github.com/labsyspharm/quantification/issues/41"): [
        "formats/images/test_tiff.py::test_channels_last",
    ],
    (39, "a mask was saved as floats", "https://github.com/angelolab/ark-analysis/issues/147"): [
        "formats/images/test_reader.py::test_masks_of_any_type",
        "formats/images/test_reader.py::test_values_that_are_not_labels",
    ],
    (44, "rows are lost when there are only nuclei", "https://github.com/cytomining/CytoTable/issues/86"): [
        "formats/test_cellprofiler.py::test_each_field_may_have_its_own_files_and_only_nuclei",
    ],
    (46, "a wide table comes out empty", "https://github.com/CellProfiler/CellProfiler/issues/1340"): [
        "formats/test_cellprofiler.py::test_more_columns_than_sqlite_holds_all_arrive",
        "test_table_limits.py::test_columns_and_typed_rows",
    ],
    (47, "a batch run or a crash erases people's work", "https://github.com/qupath/qupath/issues/316"): [
        "phenotyping/test_computed.py::test_a_persons_label_outranks_every_rerun_and_new_outlines_drop_the_computed_classes",
        "study/test_edits.py::test_the_catalogue_itself_refuses_to_change_an_entry",
        "cli/test_crashes.py::test_a_killed_workbench_has_lost_no_edit_that_it_acknowledged",
    ],
    (51, "a registration that stopped starts again", "https://github.com/MathOnco/valis/issues/125"): [
        "staining/test_registering.py::test_a_stopped_warp_goes_on",
    ],
}


def test_no_fault_lacks_a_test():
    sources = "".join(path.read_text("utf-8") for path in (TESTS / "faults").glob("test_*.py"))
    own = re.findall(r'^def test_(\d\d)_\w+\(.*\):\n +"""https://', sources, re.MULTILINE)
    assert {*map(int, own), *(number for number, *_ in CITED)} == set(range(1, 52))


@pytest.mark.parametrize("cited", [test for tests in CITED.values() for test in tests])
def test_a_cited_test_exists(cited):
    file, name = cited.split("::")
    assert f"\ndef {name}(" in (TESTS / file).read_text("utf-8")
