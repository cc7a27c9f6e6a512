from pathlib import Path

import pytest

from slipway.doctor.permissions import DEPLOY, READ_ONLY, RUNNER, label

GUIDE = Path(__file__).parents[2] / "docs/credentials.md"


@pytest.mark.parametrize(("column", "needed"), [(1, DEPLOY), (2, RUNNER), (3, READ_ONLY)])
def test_the_guide_lists_the_permissions_that_the_sandbox_s_apps_work_with(column, needed):
    table = GUIDE.read_text().partition("| Permission |")[2].partition("\n\n")[0].splitlines()[2:]
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in table]
    assert {row[0]: row[column] for row in rows if row[column]} == {
        label(name): level for name, level in needed.items()
    }
