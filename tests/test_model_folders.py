import pytest

import phenolens
from phenolens.errors import InputError
from phenolens.model_folders import DESCRIPTIONS
from phenolens.phenotyping.classifying.folder import ModelFolder
from phenolens.staining.model import StainModel


@pytest.mark.parametrize("description", DESCRIPTIONS.values())
def test_no_job_writes_its_report_over_that_of_a_model(description, tmp_path):
    for name in (description, "report.html"):
        (tmp_path / name).write_text("the model's")
    with pytest.raises(InputError, match="holds a model"):
        phenolens.spatial("study", "types", output=tmp_path)
    with pytest.raises(InputError, match="holds a model"):
        phenolens.register("fixed.tif", "moving.tif", output=tmp_path)
    assert (tmp_path / "report.html").read_text() == "the model's"


@pytest.mark.parametrize("open_model", [ModelFolder.open, StainModel.open])
def test_a_later_format_with_other_fields_is_not_called_damaged(open_model, tmp_path):
    for name in (*DESCRIPTIONS.values(), "generator.safetensors"):
        (tmp_path / name).write_text('{"format": 99}')
    with pytest.raises(InputError, match="Upgrade"):
        open_model(tmp_path)
