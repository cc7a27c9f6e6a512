"""Starts Slipway's modules in one Python process of the leg. sitecustomize.py runs this, or else a .pth file."""

import os
import site
import sys
from types import ModuleType

FOLDER: str = globals()["FOLDER"]
_PLUGINS = {
    "unittest.result": ("TestResult", "unittest_plugin"),
    "coverage.sqldata": ("CoverageData", "coverage_plugin"),
}
"""Once that module has that class, ours of that name is started."""

# Python runs this file's one line at its start, whatever PYTHONPATH is. Outside this leg, the line does nothing.
# Each leg has its own, since two runners can share a Python, and a leg removes its file as it ends.
_PTH_NAME = f"00-slipway-leg-{int.from_bytes(os.fsencode(FOLDER), 'big') % (2**61 - 1):x}.pth"
_PTH = (
    f"import os, sys; _slipway = {FOLDER + '/start.py'!a}; "
    f"os.path.normpath(os.environ.get('SLIPWAY_INSIDE', '')) == {FOLDER!a} and "
    "'_slipway_start' not in sys.modules and os.access(_slipway, os.R_OK) and exec(compile("
    "sys.modules['_frozen_importlib_external'].SourceFileLoader('', '').get_data(_slipway), "
    "'<slipway start>', 'exec'), {'FOLDER': os.path.dirname(_slipway)})\n"
)


def _load(name: str) -> ModuleType:
    """The module has no file's name, so coverage does not measure it, and Python writes no bytecode for it."""
    module = sys.modules["_slipway_" + name] = ModuleType("_slipway_" + name)
    with open(os.path.join(FOLDER, name + ".py"), "rb") as file:
        exec(compile(file.read(), f"<slipway {name}>", "exec"), vars(module))
    return module


def _plug_in(name: str) -> None:
    """The command may have removed the folder."""
    if os.path.isdir(FOLDER):
        if "_slipway_record" not in sys.modules:
            _load("record")
        _load(name).start(FOLDER)


class _OnImport:
    """Stands among Python's finders of modules only to learn what is imported. It finds none."""

    def __init__(self) -> None:
        self._has_seen_tool = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        for module in [each for each in _PLUGINS if hasattr(sys.modules.get(each), _PLUGINS[each][0])]:
            if module in _PLUGINS:  # Starting one imports modules, and so may have started the other.
                _plug_in(_PLUGINS.pop(module)[1])
        if name.startswith("_pytest."):
            # No variable or option turns off a default plugin, and none is left to fail a pytest that lacks ours.
            plugins = getattr(sys.modules.get("_pytest.config"), "default_plugins", None)
            if plugins and "_slipway_pytest_plugin" not in plugins:
                _plug_in("pytest_plugin")
        elif name in ("tox", "nox") and not self._has_seen_tool and "_pytest" not in sys.modules:
            self._has_seen_tool = True
            _pass_on_to_children()


def _pass_on_to_children() -> None:
    """These tools choose the variables of each command that they run."""
    import subprocess

    popen = subprocess.Popen.__init__

    def with_our_variables(*arguments: object, **options: "dict[str, str]") -> None:
        env = options.get("env")
        if env:
            path = os.pathsep.join(filter(None, [FOLDER, env.get("PYTHONPATH")]))
            options["env"] = dict(env, SLIPWAY_INSIDE=FOLDER, PYTHONPATH=path)
        popen(*arguments, **options)  # type: ignore[call-overload]

    subprocess.Popen.__init__ = with_our_variables  # type: ignore[method-assign,assignment]


def _leave_pth() -> None:
    """Let this Python start us even after the command has set its own PYTHONPATH."""
    for folder in [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]:
        path = os.path.join(folder, _PTH_NAME)
        if os.path.exists(path):
            return
        try:
            if folder == site.USER_SITE:
                os.makedirs(folder, exist_ok=True)
            with open(path, "x") as file:
                file.write(_PTH)
            with open(os.path.join(FOLDER, "left"), "ab") as left:
                left.write(os.fsencode(path) + b"\0")
            return
        except OSError:
            continue


def _start() -> None:
    sys.modules["_slipway_start"] = ModuleType("_slipway_start")
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if FOLDER in sys.path and FOLDER + "/" in entries and entries[1:]:  # It stands where an empty entry would.
        sys.path.insert(sys.path.index(FOLDER), os.getcwd())
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    sys.meta_path.insert(0, _OnImport())
    _load("copies").start(FOLDER)
    # Without sitecustomize, a .pth file has started us. virtualenv before 20 has a `site` of its own.
    if "sitecustomize" in sys.modules and hasattr(site, "getsitepackages"):
        _leave_pth()


_start()
