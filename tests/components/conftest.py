import pytest


@pytest.fixture(autouse=True)
def _in_an_empty_project(tmp_path, monkeypatch):
    """`Runners` writes the controller's package under the project's folder."""
    monkeypatch.chdir(tmp_path)
