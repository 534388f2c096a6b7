import numpy as np
import pytest

from tests.scans import write

RECIPE = """version = "1"
[[step]]
command = "fuse"
maps = ["{first}", "{second}"]
independent = true

[[step]]
name = "again"
command = "fuse"
maps = ["fuse/p", "{first}"]
"""


@pytest.fixture
def cohort(tmp_path):
    """Makes a folder with `cohort.csv`, `recipe.toml` and two small p maps for each subject."""

    def make(count=3):
        folder, rows = tmp_path / "Jane Doe study", ["subject,group,first,second"]
        folder.mkdir()
        for number in range(count):
            for key, p in zip("ab", np.random.default_rng(number).random((2, 16, 16, 12)), strict=True):
                write(folder / f"{key}{number}.nii", p)
            rows.append(f"s{number},{'normal' if number % 2 else 'ill'},a{number}.nii,b{number}.nii")
        (folder / "cohort.csv").write_text("\n".join(rows) + "\n")
        (folder / "recipe.toml").write_text(RECIPE)
        return folder

    return make
