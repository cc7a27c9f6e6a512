"""Calls the providers of `ManagedFiles` in the order that Pulumi does."""

from slipway.dynamic import files
from tests.github.helpers import git, ok

GATE = ".github/workflows/gate.yaml"


def start_anew():
    files._checked.clear()
    files._declared.clear()


class Branch:
    """Each method but `remove_late` stands for a run of Pulumi, which starts the providers anew.

    With `same_run` it goes on in the process of the last call, as `--refresh` does, or a second resource.
    """

    def __init__(self, repo, name="main"):
        self.repo, self.id, self.state, self.late = repo, None, None, {}
        self.place = {"owner": "acme", "repository": repo.name.partition("/")[2], "branch": name}
        self._start = repo.head(name)

    def differs(self, texts, **more):
        start_anew()
        return files.Files().diff(self.id, self.state, self._inputs(texts, **more))

    def up(self, texts, *, same_run=False, **more):
        if not same_run:
            start_anew()
        news = files.Files().check({}, self._inputs(texts, **more)).inputs
        if news["removeLast"]:
            self.late[tuple(news["removeLast"])] = files.LateRemoval().create(self.place | {"paths": sorted(texts)})
        if self.state is None:
            made = files.Files().create(news)
            self.id, self.state = made.id, made.outs
        elif files.Files().diff(self.id, self.state, news).changes is not False:
            self.state = files.Files().update(self.id, self.state, news).outs

    def remove_late(self, *paths):
        late = self.late.pop(paths)
        files.LateRemoval().delete(late.id, late.outs)

    def refresh(self):
        start_anew()
        found = files.Files().read(self.id, self.state)
        if found.id:  # Pulumi describes the drift by comparing what it has read with the old inputs.
            files.Files().diff(self.id, found.outs, self.state)
        self.state = found.outs if found.id else None
        return found

    def destroy(self, *, same_run=False):
        if not same_run:
            start_anew()
        files.Files().delete(self.id, self.state)

    def live(self, ref=None):
        found = self.repo.hub.files(self.repo.name, ref or self.place["branch"])
        return {path: data.decode() for path, data in found.items() if path != "README.md"}

    def messages(self):
        """The messages of the commits since this object was made, oldest first."""
        listed = ok(self.repo("GET", f"/compare/{self._start}...{self.place['branch']}"))["commits"]
        return [each["commit"]["message"] for each in listed]

    def modes(self):
        listed = git(self.repo.hub.git_dir(self.repo.name), "ls-tree", "-r", self.place["branch"]).stdout
        return {line.split("\t")[1]: line.split()[0] for line in listed.splitlines()}

    def requests_of(self, action):
        before = len(self.repo.hub.requests(bodies=False))
        action()
        return self.repo.hub.requests(since=before)

    def writes_of(self, action):
        return [f"{each.method} {each.path}" for each in self.requests_of(action) if each.write]

    def _inputs(self, texts, **more):
        return self.place | {"files": texts, "removeLast": []} | more
