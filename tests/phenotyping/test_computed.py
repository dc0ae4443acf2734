import numpy as np

from phenolens import Inputs, Workspace, run
from phenolens.phenotyping.anchors import CellSet
from phenolens.phenotyping.computed import Assignment
from phenolens.phenotyping.recipes import InNode, Picked


def test_a_persons_label_outranks_every_rerun_and_new_outlines_drop_the_computed_classes(slide, tmp_path):
    work = Workspace(run(tmp_path / "study", Inputs(slide.image, mask=slide.cell_mask)).study)

    def compute(codes):
        assignment = Assignment(np.array([0, 1, 3]), ["a", "b"], np.array(codes), np.array([0.5, 0.75, 0.25]))
        return work.add_labelling(work.now(), "type", assignment, method="test", settings={}, within=InNode())

    compute([0, 0, 1])
    work.label(Picked(cells=[CellSet(image="slide", labels=[2])]), "type", "mine")
    assert compute([1, 1, 0]).names(slice(4)).to_list() == ["b", "mine", None, "a"]
    reopened = Workspace(work.study).now().labelling("type")
    assert np.array_equal(reopened.probabilities[:4], [0.5, 1, np.nan, 0.25], equal_nan=True)
    work.undo()
    assert work.now().labelling("type").names(slice(4)).to_list() == ["a", "mine", None, "b"]
    run(work.study, Inputs(mask=slide.nuclei_mask))
    assert work.now().labelling("type").names().drop_nulls().to_list() == ["mine"]
