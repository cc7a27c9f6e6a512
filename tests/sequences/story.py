"""The moves that a library's people and the stack's admins can make.

A new key that writes to a repo needs a move here, and `model.py` must say what it names.
"""

from copy import deepcopy

from tests.sequences.facts import OWNERS_FILES
from tests.sequences.model import ENVIRONMENT, ROLES, STRICT, Library, branches_of, named_by, secrets_of

OLD_CHECK = "unit tests"
OLD_WORKFLOW = f"on: pull_request\njobs:\n  test:\n    name: {OLD_CHECK}\n    runs-on: ubuntu-24.04\n"
READER = """\
on: push
jobs:
  read:
    runs-on: ubuntu-24.04
    steps:
      - run: ./report.sh
        env: {{TOKEN: "${{{{ secrets.{} }}}}"}}
"""
PULL_REQUEST = {
    "type": "pull_request",
    "parameters": {
        "required_approving_review_count": 1,
        "allowed_merge_methods": ["squash"],
        "dismiss_stale_reviews_on_push": False,
        "require_code_owner_review": False,
        "require_last_push_approval": False,
        "required_review_thread_resolution": False,
    },
}
MANAGED = ".github/workflows/pr-cpu.yaml"
TEAMS = ("infra", "research", "docs")
OWN_REFS = ("any", "protected branches", ["tag v*"])
REVIEWERS = "security"
LEG_SECRETS = ("HF_TOKEN", "WANDB_KEY")


def ruleset(rule):
    conditions = {"ref_name": {"include": ["~DEFAULT_BRANCH"], "exclude": []}}
    return {"enforcement": "active", "conditions": conditions, "rules": [rule], "bypass_actors": []}


def moves(kind):
    """Makes a decorator that lists a method of `Story` in `kind`. A move returns False if it does not apply."""
    return lambda method: kind.append(method.__name__) or method


OWN_EDITS, DRIFT, CHANGES = [], [], []
own_edit, drift, change = map(moves, (OWN_EDITS, DRIFT, CHANGES))


class Story:
    """One library's moves."""

    def __init__(self, name, draw, made):
        """`made` lists the moves of all the libraries so far."""
        self.library, self.draw, self.made = Library(name, name), draw, made
        self.step, self.count = None, 0

    @property
    def entry(self):
        return self.library.entry

    @property
    def named(self):
        return named_by(self.entry)

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def chance(self, probability=0.5):
        return self.draw.random() < probability

    def by_hand(self, key, value):
        self.step.by_hand.append((self.library.first_name, key, value))

    def meddle(self, key, value):
        self.by_hand(key, value)
        self.library.drifted.add(key)

    def give(self, key, value):
        if key in self.named or key in self.library.lingering:
            return False
        self.by_hand(key, value)
        self.library.own[key] = value
        if value is None:
            del self.library.own[key]
        return True

    def make(self, kind, count, spread=1.5):
        """The moves that this sequence has made least often tend to come first."""
        for move in sorted(kind, key=lambda each: self.made.count(each) + self.draw.uniform(0, spread)):
            if count and getattr(self, move)() is not False:
                self.made.append(move)
                self.step.moves.append((self.library.first_name, move))
                count -= 1

    def work_by_hand(self):
        if self.library.waiting:
            answer = self.draw.choice(["merge", "merge", "close"])
            self.by_hand(answer, None)
            self.library.waiting = answer != "merge"
        self.make(OWN_EDITS, 3)
        if self.chance(0.4):
            self.make(DRIFT, 1)

    def change_entry(self):
        self.entry.pop("renamed_from", None)
        library, step = deepcopy(self.library), self.step
        lengths = [(each, len(each)) for each in (step.moves, step.by_hand, self.made)]
        self.make(CHANGES, 4)
        while takes_two_updates(library, self.entry):
            self.library = deepcopy(library)
            for each, length in lengths:
                del each[length:]
            self.make(CHANGES, 4, spread=10)

    def leave(self):
        if "images" in self.entry:  # The plan of an ejection asks for this, for legs that are added later.
            self.give(("secret", "", "DOCKERHUB_READ_TOKEN"), "their own")
        self.library.entry = None

    # What the repo's people do with their own things.

    def grow_up(self):
        """Years of work before the stack came."""
        self.library.own["setting", "default_branch"] = "main"
        self.give(("file", "main", ".github/workflows/tests.yml"), OLD_WORKFLOW)
        if self.chance():
            self.give(("file", "trunk", "setup.py"), "setup()\n")
            self.give(("setting", "default_branch"), "trunk")
        self.give(("setting", "visibility"), self.draw.choice(["public", "private"]))
        self.give(("setting", "description"), "As it came")
        self.give(("token", "default_workflow_permissions"), self.draw.choice(["write", "write", "read"]))
        self.give(("token", "can_approve_pull_request_reviews"), self.chance())
        self.give(("owner rule", self.library.branch, "* @acme/security"), self.draw.choice(OWNERS_FILES))
        if self.chance(0.7):
            self.add_environment(ENVIRONMENT)
            self.give(("secret", ENVIRONMENT, self.draw.choice(["TEST_PYPI_TOKEN", "SIGNING_KEY"])), "their own")
        for key in (("secret", "", "HF_TOKEN"), ("variable", "", "STAGING_REPOSITORY")):
            if self.chance():
                self.give(key, "their own")
        for edit in (self.edit_settings, self.set_team, self.set_secret, self.set_variable, self.add_file):
            edit()
        for edit in (self.add_reading_workflow, self.add_ruleset, self.add_environment):
            if self.chance():
                edit()
        if self.chance(0.3):
            self.draw.choice([self.toggle_classic_protection, self.toggle_strict_ruleset])()

    @own_edit
    def edit_settings(self):
        for switch in ("has_wiki", "has_projects", "allow_rebase_merge", "allow_merge_commit", "allow_auto_merge"):
            self.give(("setting", switch), not self.library.own.get(("setting", switch), self.chance()))
        self.give(("setting", "homepage"), f"https://{self.fresh('docs')}.acme.test")
        self.give(("setting", "topics"), [self.fresh("topic")])

    @own_edit
    def set_team(self):
        return self.give(("team", self.draw.choice(TEAMS)), self.draw.choice(ROLES))

    def place(self):
        """The repo, or an environment that is there, whoever made it."""
        is_there = ("refs", ENVIRONMENT) in self.named or self.library.has_own(ENVIRONMENT)
        return ENVIRONMENT if is_there and self.chance(0.7) else ""

    @own_edit
    def set_secret(self):
        place = self.place()
        return self.give(("secret", place, "SIGNING_KEY" if place else "SLACK_HOOK"), self.fresh("secret "))

    @own_edit
    def set_variable(self):
        return self.give(("variable", self.place(), "REGION"), self.fresh("region-"))

    @own_edit
    def set_wait_timer(self):
        return bool(self.place()) and self.give(("wait timer", ENVIRONMENT), self.draw.randrange(1, 60))

    @own_edit
    def add_environment(self, name=None):
        name = name or self.fresh("pages-")
        self.give(("team", REVIEWERS), "push")
        self.give(("reviewer", name, REVIEWERS), True)
        self.give(("wait timer", name), self.draw.randrange(1, 60))
        self.give(("admins bypass", name), self.chance())
        self.give(("refs", name), self.draw.choice(OWN_REFS))

    @own_edit
    def add_file(self):
        path = self.draw.choice(["src/{}.py", ".github/{}.md", ".github/bin/{}.py"]).format(self.fresh("file"))
        self.give(("file", self.library.branch, path), "# Ours\n")

    @own_edit
    def add_owner_rule(self):
        path = next((path for key, path in self.library.own.items() if key[0] == "owner rule"), OWNERS_FILES[0])
        self.give(("owner rule", self.library.branch, f"/{self.fresh('folder')}/ @acme/security"), path)

    @own_edit
    def add_reading_workflow(self):
        """It reads a secret of the repo's, or one that the stack put there."""
        secrets = [key for key in (*self.named, *self.library.own) if key[:2] == ("secret", "")]
        if not secrets:
            return False
        path, key = f".github/workflows/{self.fresh('report')}.yml", self.draw.choice(secrets)
        self.library.read_by[path] = key
        return self.give(("file", self.library.branch, path), READER.format(key[2]))

    @own_edit
    def add_ruleset(self):
        """The first has the name that an ejection would give to one of the stack's."""
        key = "ruleset", self.fresh("Ours ") if ("ruleset", "reviews") in self.library.own else "reviews"
        self.give(key, ruleset({"type": self.draw.choice(["deletion", "non_fast_forward"])}))

    @own_edit
    def toggle_strict_ruleset(self):
        self.give(STRICT, None if STRICT in self.library.own else ruleset(PULL_REQUEST))

    @own_edit
    def toggle_classic_protection(self):
        if key := next((key for key in self.library.own if key[0] == "classic"), None):
            return self.give(key, None)
        is_reported = ("file", self.library.branch, ".github/workflows/tests.yml") in self.library.own
        return self.give(("classic", self.library.branch), [OLD_CHECK] * is_reported)

    # What they do with the stack's things.

    @drift
    def edit_managed_file(self):
        self.meddle(("last line", self.library.branch, MANAGED), "# A note")

    @drift
    def delete_ruleset(self):
        self.meddle(("ruleset", "slipway/sandbox: reviews"), None)

    @drift
    def edit_named(self):
        values = {"secret": "by hand", "variable": "by hand", "team": "triage", "reviewer": None}
        keys = [key for key in self.named if key[0] in values]
        for key in self.draw.sample(keys, min(2, len(keys))):
            self.meddle(key, values[key[0]])
        return bool(keys)

    # What the admins do with its entry.

    def enter(self):
        library, is_adopted = self.library, bool(self.library.own)
        library.entry = {"default_branch": library.branch if is_adopted else "main", "teams": {}}
        self.entry["tests"] = {"unit": {"python": "3.12", "run": "pytest", "secrets": []}}
        if is_adopted:
            self.entry["adopt"] = True
        if self.chance(0.8):
            self.entry["teams"]["infra"] = "admin"
        for toggle, probability in ((self.change_secrets, 0.8), (self.toggle_release, 0.7), (self.change_teams, 0.5)):
            if self.chance(probability):
                toggle()
        if is_adopted and self.chance(0.3):
            self.toggle_pull_requests()

    @change
    def change_description(self):
        if "description" in self.entry and self.chance():
            self.library.own["setting", "description"] = self.entry.pop("description")
        else:
            self.entry["description"] = self.fresh("Described ")

    @change
    def change_teams(self):
        teams = self.entry["teams"]
        for slug in self.draw.sample(TEAMS, 2):
            if slug in teams and self.chance(0.7):
                del teams[slug]
            else:
                teams[slug] = self.draw.choice(ROLES)

    @change
    def change_secrets(self):
        secrets = secrets_of(self.entry)
        secrets[:] = sorted({*secrets} ^ {*self.draw.sample(LEG_SECRETS, self.draw.choice([1, 2]))})

    @change
    def toggle_release(self):
        if self.entry.pop("release", None):
            return
        # A branch that an earlier release left there might no longer be protected, and would be refused.
        if self.library.own.get(("refs", ENVIRONMENT), "any") not in OWN_REFS:
            self.give(("refs", ENVIRONMENT), "any")
        self.entry["release"] = {"pypi": self.draw.choice(["token", "token", "trusted"])}

    @change
    def toggle_images(self):
        if not self.entry.pop("images", None):
            self.entry["images"] = {"matrix": "docker/images.yaml"}

    @change
    def toggle_pull_requests(self):
        if not self.entry.pop("pull_requests", None):
            self.entry["pull_requests"] = True

    @change
    def toggle_protect(self):
        if not self.entry.pop("protect", None):
            self.entry["protect"] = [self.fresh("stable-")]

    @change
    def change_default_branch(self):
        if self.chance(0.3):
            self.entry["protect"] = [self.entry["default_branch"]]
        self.entry["default_branch"] = self.fresh("next-")

    @change
    def rename(self):
        self.entry["renamed_from"], self.library.name = self.library.name, self.fresh(f"{self.library.first_name}-")

    @change
    def swap_tests_and_grants(self):
        secrets = secrets_of(self.entry)
        if self.entry.pop("grants", None):
            self.entry["tests"] = {"unit": {"python": "3.12", "run": "pytest", "secrets": secrets}}
        else:
            del self.entry["tests"]
            self.entry["grants"] = {"secrets": secrets}


def takes_two_updates(library, entry):
    """Whether Slipway refuses to go from the library's entry to this one at once, and says what to do first."""
    was, before, after = library.entry, {*branches_of(library.entry)}, {*branches_of(entry)}
    added, dropped = entry.keys() - was.keys(), was.keys() - entry.keys()
    # The file that is handed over must be there, and must ask for no more than the grants.
    cannot_hand_over = library.waiting or {*secrets_of(was)} - {*secrets_of(entry)}
    return (
        ("grants" in added and cannot_hand_over)
        or ("pull_requests" in added and before - after)
        or ("images" in dropped and after - before)
    )
