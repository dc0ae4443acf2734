"""The dye study's three tables."""

import shutil


def prepare(data):
    for number in (1, 2, 5):
        shutil.copy(next((data / "screens/dye-study-profiles").glob(f"*Batch{number}_*")), f"batch{number}.csv.gz")
