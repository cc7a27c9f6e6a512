"""`slipway sandbox up --from`, against the stand-in alone."""

from itertools import count

import pytest

from slipway.errors import UserError
from slipway.sandbox.checkouts import Checkout
from tests.doctor.helpers import stack
from tests.github.helpers import Repo, git, ok

KEYS = (f"checkout{number}" for number in count())


def commit(folder, **files):
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "--message", "Work")
    return git(folder, "rev-parse", "HEAD").stdout.strip()


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "my lib=1"
    folder.mkdir()
    git(folder, "init", "--initial-branch", "dev")
    commit(folder, a="1")
    return folder


@pytest.fixture
def repo(org):
    return Repo(org, f"acme/{next(KEYS)}")


def put(repo, folder, **entry):
    key = repo.name.partition("/")[2]
    return Checkout.parse(f"{key}={folder}").put_in(repo.hub, stack(repos={key: entry} if entry else {}))


def test_the_branches_the_tags_and_the_history_come_but_no_uncommitted_change(repo, folder):
    git(folder, "branch", "release/1")
    git(folder, "tag", "--annotate", "--message", "One", "v1")
    head = commit(folder, b="2")
    (folder / "a").write_text("not committed")
    assert put(repo, folder) == f"Put {folder} in {repo.name}, as dev, without its uncommitted changes"
    assert (ok(repo("GET"))["default_branch"], repo.head("dev")) == ("dev", head)
    assert repo.hub.files(repo.name, "dev") == {"a": b"1", "b": b"2"}
    assert repo.hub.files(repo.name, "release/1") == repo.hub.files(repo.name, "v1") == {"a": b"1"}
    assert len(ok(repo("GET", "/commits"))) == 2


def test_a_shallow_clone_on_another_branch_stands_for_its_default_branch(repo, folder, tmp_path):
    commit(folder, b="2")
    git(tmp_path, "clone", "--depth", "1", folder.as_uri(), "clone")
    git(tmp_path / "clone", "checkout", "--detach")
    head = commit(tmp_path / "clone", c="3")
    assert put(repo, tmp_path / "clone").endswith("as dev")
    assert repo.head("dev") == head
    assert git(tmp_path, "clone", repo.url("deploy"), "again").returncode == 0


def test_the_repo_gets_the_settings_that_its_entry_expects(repo, folder):
    put(repo, folder, visibility="private", description="Ours", default_branch="trunk")
    found = ok(repo("GET"))
    assert (found["visibility"], found["description"], found["default_branch"]) == ("private", "Ours", "trunk")


def test_a_second_time_merges_new_commits_and_keeps_the_sandboxs_own(repo, folder):
    put(repo, folder)
    deployed = repo.hub.commit(repo.name, "dev", {"managed": "x"})
    put(repo, folder)
    assert repo.head("dev") == deployed
    commit(folder, b="2")
    put(repo, folder)
    assert set(repo.hub.files(repo.name, "dev")) == {"a", "b", "managed"}
    commit(folder, managed="y")
    with pytest.raises(UserError, match="dev has changed there in a way that does not merge"):
        put(repo, folder)
    assert repo.hub.files(repo.name, "dev")["managed"] == b"x"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("lib", "is not REPO=DIR"),
        ("acme/lib={folder}", "Give it without its owner"),
        ("lib={folder}/absent", "is not a git checkout"),
        ("lib={folder}/..", "is not a git checkout"),
        ("lib={folder}/src", "is the folder src/ of a checkout"),
    ],
)
def test_a_wrong_argument_is_explained(folder, argument, message):
    (folder / "src").mkdir()
    with pytest.raises(UserError, match=message):
        Checkout.parse(argument.format(folder=folder))
