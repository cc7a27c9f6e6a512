"""The actions that a leg can do without, or can do in its own way."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field

from slipway.spec.evaluation import Partial, text

from .artifacts import Offer, Upload, sources
from .library import Library
from .source import LeftOutError, Map, Notes
from .values import Values

_TESTS_NOTHING = re.compile(r"codecov/.*|coverallsapp/.*|.*[/-]slack(-.*)?|jlumbroso/free-disk-space")
_DROPPED = re.compile(
    r"actions/cache/save|dorny/test-reporter|enricomi/publish-unit-test-result-action|mikepenz/action-junit-report"
)
"""A leg keeps a cache and reports its tests itself."""
_WRITES = re.compile(
    r".*(publish|deploy|release|netlify|pages|pull-request|comment|commit-action|auto-commit|labeler|/stale).*"
    r"|github/codeql-action/.*|actions/github-script"
)
_RESTORES = ("actions/cache", "actions/cache/restore")
_UPLOAD, _DOWNLOAD, PRE_COMMIT = "actions/upload-artifact", "actions/download-artifact", "pre-commit/action"
_CHECKOUT_INPUTS = {"persist-credentials", "fetch-depth", "fetch-tags", "show-progress", "clean", "set-safe-directory"}
_CACHE_INPUTS = {"cache-dependency-path", "cache-dependency-glob", "cache-suffix", "prune-cache", "save-cache"}
_TOKEN_INPUTS = {"token", "github-token"}
"""With these, a setup action only downloads its tool."""
_THE_COMMIT = re.compile(r"\$\{\{ *(github\.(sha|ref)|(github\.event\.)?inputs\.[\w-]+) *\}\}")
"""A leg on request runs on the branch that a person chooses."""
_THE_HEAD = re.compile(r"\$\{\{ *github\.(head_ref|event\.pull_request\.head\.(sha|ref))( *\|\| *github\.\w+)? *\}\}")
GUESSED_PYTHON = "3.12"


@dataclass
class Setup:
    """What the actions so far have done."""

    library: Library
    values: Values
    notes: Notes
    in_container: bool
    offers: list[Offer]
    has_checkout: bool = False
    python: str = ""
    caches: list[str] = field(default_factory=list)
    uploads: list[Upload] = field(default_factory=list)
    downloads: list[str] = field(default_factory=list)

    @property
    def system(self) -> str:
        return text(self.values.contexts["runner"]["os"])


def name_of(step: Map) -> str:
    return text(step["uses"]).partition("@")[0].lower()


def tests_nothing(step: Map) -> bool:
    return bool(_TESTS_NOTHING.fullmatch(name_of(step)))


def is_built_in(step: Map, setup: Setup) -> bool:
    """Whether a leg does this action's work in its own way. A hook would run outside a container."""
    name, given = name_of(step), step.get("with")
    if name == "actions/checkout":
        return not (isinstance(given, dict) and text(given.get("path")).strip("./"))
    if name == "astral-sh/setup-uv":
        return setup.in_container
    return name in (*_ACTIONS, *_RESTORES, _UPLOAD, _DOWNLOAD) or bool(_DROPPED.fullmatch(name))


def refuse_one_that_writes(step: Map, given: Map) -> None:
    if _WRITES.fullmatch(name := name_of(step)) or given.get("push") not in (None, False, "false"):
        raise LeftOutError(f"It seems to publish or to write to GitHub, with {name}.")


def stand_in(step: Map, given: Map, setup: Setup) -> list[str]:
    """Return the lines that do a built-in action's work in the leg's own shell."""
    name = name_of(step)
    if name in _RESTORES:
        if setup.values.plain(given.get("fail-on-cache-miss")):
            raise LeftOutError("It needs what another job has put in the cache.")
        setup.notes.changed.append(f"{name} is dropped, so the leg starts cold. See the key `cache`.")
        setup.values.contexts["steps"][text(step.get("id"))] = Partial("steps", {"outputs": {}})
    elif name in (_UPLOAD, _DOWNLOAD):
        _pass_files(name, given, setup)
    elif name not in _ACTIONS:
        setup.notes.changed.append(f"{name} is dropped, since it tests nothing.")
    else:
        return _set_up(name, given, setup)
    return []


def _pass_files(name: str, given: Map, setup: Setup) -> None:
    try:
        plain = {key: text(setup.values.plain(value)) for key, value in given.items()}
        if name == _UPLOAD:
            setup.uploads.append(Upload.of(plain))
        else:
            setup.downloads += sources(plain, setup.offers)
            setup.notes.changed.append("It gets all the `artifacts` of the legs in `downloads`, before its first step.")
    except LeftOutError as error:
        if name == _DOWNLOAD:
            raise
        setup.notes.changed.append(f"An upload of {text(given.get('path')).strip()} is dropped. {error}")


def _set_up(name: str, given: Map, setup: Setup) -> list[str]:
    action, known = _ACTIONS[name]
    if others := [f"`{key}`" for key in given if key not in known]:
        raise LeftOutError(f"It gives {name} {', '.join(others)}.")
    unread = _CACHE_INPUTS | _TOKEN_INPUTS
    if _THE_HEAD.fullmatch(ref := text(given.get("ref"))):
        setup.notes.changed.append("It tests a pull request merged with its base, in place of its head.")
    if _THE_HEAD.fullmatch(ref) or _THE_COMMIT.fullmatch(ref):
        unread |= {"ref"}
    return action({key: text(setup.values.plain(given[key])) for key in given.keys() - unread}, setup)


def pre_commit_script(given: Map) -> str:
    """Return what pre-commit/action runs."""
    arguments = text(given.get("extra_args", "--all-files"))
    return f"python -m pip install pre-commit\npre-commit run --show-diff-on-failure --color=always {arguments}"


def _checkout(given: dict[str, str], setup: Setup) -> list[str]:
    if given.get("ref"):
        raise LeftOutError(f"It gives actions/checkout `ref`, for {given['ref']}.")
    for key in ("lfs", "submodules"):
        if given.get(key, "") not in ("", "false") and not getattr(setup.library.repo.checkout, key):
            setup.notes.changed.append(f"The checkout's `{key}` is dropped, since the repo's files name none.")
    setup.has_checkout = True
    return []


def _setup_python(given: dict[str, str], setup: Setup) -> list[str]:
    if setup.python:
        raise LeftOutError("It sets up a second Python.")
    if (own := dict.get(setup.values.contexts["runner"], "arch", "X64").lower()) != given.get("architecture", own):
        raise LeftOutError(f"It needs a Python for {given['architecture']}.")
    version = given.get("python-version")
    if not version:
        path = given.get("python-version-file") or ".python-version"
        if path.endswith(".python-version") and (version := (setup.library.read(path) or "").strip()):
            setup.notes.changed.append(f"The version of Python is copied from {path}.")
    if not version or version in ("3", "3.x"):
        source = version or given.get("python-version-file") or "a setup-python that names none"
        setup.notes.changed.append(f"Python {GUESSED_PYTHON} is guessed for {source}.")
        version = GUESSED_PYTHON
    if given.get("cache") == "pip":
        setup.caches.append("pip")
    for key in ("cache", "check-latest", "allow-prereleases"):
        if given.get(key, "") not in ("", "false", "pip"):
            setup.notes.changed.append(f"setup-python's `{key}` is dropped.")
    setup.python = version.strip().removesuffix(".x")
    if not setup.in_container:
        return []
    setup.notes.changed.append("uv fetches its Python, in place of setup-python. The image needs python3 with pip.")
    return [
        "python3 -m pip install --target /tmp/uv uv",
        f"/tmp/uv/bin/uv venv --seed --python {setup.values.hole('python', shlex.quote(setup.python))} /tmp/python",
        'export PATH="/tmp/python/bin:$PATH"',
    ]


def _setup_uv(given: dict[str, str], setup: Setup) -> list[str]:
    version = given.get("version") or "latest"
    if version != "latest" and not re.fullmatch(r"\d+\.\d+\.(\d+|x)", version):
        raise LeftOutError(f"It needs uv {version}, which is no exact version.")
    setup.notes.changed.append("pip installs uv, in place of setup-uv. Check that uv finds the same environment.")
    lines = ["python -m pip install uv" + ("" if version == "latest" else f"=={version.replace('x', '*')}")]
    if python := given.get("python-version"):
        lines.append(f"export UV_PYTHON={setup.values.hole('python', shlex.quote(python))}")
    if given.get("activate-environment") == "true":
        lines += ["uv venv", ". .venv/bin/activate"]
    if given.get("enable-cache") == "true":
        setup.caches.append("uv")
    return lines


_PYTHON_INPUTS = {"python-version", "python-version-file", "architecture", "cache", "check-latest", "allow-prereleases"}
_ACTIONS: dict[str, tuple[Callable[[dict[str, str], Setup], list[str]], set[str]]] = {
    "actions/checkout": (_checkout, _CHECKOUT_INPUTS | {"lfs", "submodules", "ref"}),
    "actions/setup-python": (_setup_python, _CACHE_INPUTS | _TOKEN_INPUTS | _PYTHON_INPUTS),
    "astral-sh/setup-uv": (
        _setup_uv,
        _CACHE_INPUTS | _TOKEN_INPUTS | {"version", "python-version", "activate-environment", "enable-cache"},
    ),
}
