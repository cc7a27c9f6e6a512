"""Calls the providers of `ManagedFiles` in the order that Pulumi does."""

from slipway.dynamic import files
from tests.github.helpers import git, ok

GATE = ".github/workflows/gate.yaml"


class Branch:
    """`inputs` and `state` are what Pulumi would store of the `Files`."""

    def __init__(self, repo, name="main", **settings):
        self.repo, self.id, self.inputs, self.state, self.late = repo, None, None, None, {}
        self.place = {"owner": "acme", "repository": repo.name.partition("/")[2], "branch": name}
        self._settings, self._start = settings, repo.head(name)

    def differs(self, texts, **more):
        return files.Files().diff(self.id, self.state, self._inputs(texts, **more))

    def up(self, texts, **more):
        news = self._inputs(texts, **more)
        if news["removeLast"]:
            self.late[tuple(news["removeLast"])] = files.LateRemoval().create(self.place | {"paths": sorted(texts)})
        if self.state is None:
            made = files.Files().create(news)
            self.id, self.state = made.id, made.outs
        elif files.Files().diff(self.id, self.state, news).changes is not False and news != self.inputs:
            self.state = files.Files().update(self.id, self.state, news).outs
        self.inputs = news

    def remove_late(self, *paths):
        late = self.late.pop(paths)
        files.LateRemoval().delete(late.id, late.outs)

    def refresh(self):
        """Returns the files that a preview would then compare with, or None if the resource is gone."""
        found = files.Files().read(self.id, self.state)
        self.state, self.inputs = (found.outs, found.inputs or self.inputs) if found.id else (None, None)
        return self.inputs and self.inputs["files"]

    def destroy(self):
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
        return self.place | {"files": texts, "removeLast": []} | self._settings | more
