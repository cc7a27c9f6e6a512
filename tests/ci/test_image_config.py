"""gen_docker_matrix.py, on image configs as people save them."""

import ast
import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml

from slipway.workflows.docker_matrix import script

CLEAN = """\
- IMAGE_NAME: cpu
  TAGS: ["acme/app:cpu", "acme/app:latest"]
  TARGET: base
  PYTHON: "3.10"
  CUDA: ""
  NOTE: "café, a=b c"
- IMAGE_NAME: gpu
  TAGS: ["acme/app:gpu"]
  TARGET: base
  PYTHON: "3.10"
  CUDA: "012"
  NOTE: "yes"
"""
SHARED = {"TARGET": "base", "PYTHON": "3.10"}
EXPECTED = [
    {"IMAGE_NAME": "cpu", "TAGS": ["acme/app:cpu", "acme/app:latest"], **SHARED, "CUDA": "", "NOTE": "café, a=b c"},
    {"IMAGE_NAME": "gpu", "TAGS": ["acme/app:gpu"], **SHARED, "CUDA": "012", "NOTE": "yes"},
]
MERGED = """\
- &cpu {IMAGE_NAME: cpu, TAGS: [acme/app:cpu, acme/app:latest], TARGET: base, PYTHON: 3.10,
        CUDA: ~, NOTE: "café, a=b c"}
- IMAGE_NAME: gpu
  <<: [{CUDA: 012}, *cpu]
  TAGS: acme/app:gpu
  NOTE: yes
"""


@pytest.fixture
def generate(tmp_path, monkeypatch, capsys):
    """Runs the joined file in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def generate(content, *arguments, file="m.yml"):
        (tmp_path / "m.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
        monkeypatch.setattr(sys, "argv", ["gen_docker_matrix.py", file, *arguments])
        try:
            exec(script(), {"__name__": "__main__"})
        except SystemExit as stop:
            return SimpleNamespace(ok=False, log=f"{capsys.readouterr().out}{stop.code}")
        log, warnings = capsys.readouterr()
        return SimpleNamespace(ok=True, log=log, warnings=warnings)

    return generate


def images(log):
    return json.loads(log.removeprefix("matrix="))["include"]


SAVED = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "comments and markers": "# é\n---\n" + CLEAN.replace("base\n", "base # why\n") + "...\n",
    "unquoted": CLEAN.replace('"', ""),
    "anchors, merge keys and a lone tag": MERGED,
    "YAML tags": CLEAN.replace('"012"', "!!int 012").replace("TAGS: ", "TAGS: !!seq "),
    "JSON": json.dumps(EXPECTED, indent=2),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_way_of_saving_gives_the_same_images(generate, form):
    ran = generate(SAVED[form])
    assert ran.log.startswith('matrix={"include":[')
    assert images(ran.log) == EXPECTED


def test_build_arguments_from_the_command_line_reach_every_image(generate):
    ran = generate(CLEAN, "-b", "PYTHON=3.12", "-b", "NEW=a=b\nmatrix=evil", "-b", "NOTE=")
    assert images(ran.log) == [image | {"PYTHON": "3.12", "NEW": "a=b\nmatrix=evil", "NOTE": ""} for image in EXPECTED]
    assert len(ran.log.splitlines()) == 1


def test_it_reads_what_json_writes_for_an_emoji_and_an_argument_named_null(generate):
    entry = {"IMAGE_NAME": "a", "TAGS": [], "TARGET": "", "NOTE": "\U0001f600"}
    assert images(generate(json.dumps([entry])).log) == [entry]
    assert images(generate(CLEAN + "  NULL: 0\n").log)[1]["NULL"] == "0"


def test_a_build_map_is_no_build_argument_and_a_build_value_still_is(generate):
    build = "{<<: {context: ./ops/}, dockerfile: ops/Dockerfile, secrets: TOKEN}"
    first, second = images(generate(CLEAN.replace("  NOTE", "  BUILD: debug\n  NOTE", 1) + f"  BUILD: {build}\n").log)
    assert first == EXPECTED[0] | {"BUILD": "debug"}
    assert second == EXPECTED[1] | {"BUILD": {"dockerfile": "ops/Dockerfile", "context": "ops", "secrets": ["TOKEN"]}}


def test_a_key_that_looks_like_a_setting_gets_a_warning_beside_the_output(generate):
    ran = generate(CLEAN + "  PLATFORMS: linux/arm64\n")
    assert images(ran.log)[1]["PLATFORMS"] == "linux/arm64"
    assert "m.yml:7: PLATFORMS of gpu is only a build argument." in ran.warnings


BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BAD = {
    "same name": (CLEAN.replace("NAME: gpu", "NAME: CPU"), "m.yml:7: CPU has the name cpu, and so has cpu at m.yml:1"),
    "same tag": (
        CLEAN.replace("acme/app:gpu", "docker.io/acme/app"),
        "m.yml:7: gpu has the tag docker.io/acme/app:latest, and so has cpu at m.yml:1",
    ),
    "duplicate key": (CLEAN + "  CUDA: 13\n", "m.yml:13: [1].CUDA: already given on line 11"),
    "keys that differ by case": (CLEAN + "  cuda: 13\n", "m.yml:13: entry 2 (gpu): cuda is too much like CUDA"),
    "misspelt key": (CLEAN.replace("TAGS", "Tags", 1), "m.yml:2: entry 1 (cpu): Tags is too much like TAGS"),
    "no name": ("- TAGS: []\n", "m.yml:1: entry 1: needs an IMAGE_NAME"),
    "bad name": ("- {IMAGE_NAME: a b, TAGS: []}\n", "m.yml:1: entry 1: 'a b' is not an IMAGE_NAME"),
    "no tags": ("- IMAGE_NAME: a\n", "m.yml:1: entry 1 (a): needs TAGS"),
    "bad tag": (CLEAN.replace("app:gpu", "App:gpu"), "m.yml:8: entry 2 (gpu): 'acme/App:gpu' in TAGS"),
    "nested value": (CLEAN + "  MORE: [1]\n", "m.yml:13: entry 2 (gpu): MORE must be one value"),
    "unknown placeholder": (CLEAN.replace("app:gpu", "app:{Version}"), "has a placeholder other than {version}"),
    "another tool's placeholder": (CLEAN.replace("app:gpu", "app:{{version}}"), "has a placeholder other than"),
    "placeholder in the name": (CLEAN.replace("app:gpu", "app{major}:gpu"), "has a placeholder before the colon"),
    "unquoted placeholder": (
        CLEAN.replace('"acme/app:gpu"', "acme/app:v{version}"),
        "quote text with : * [ or {",
    ),
    "placeholder read as a map": (CLEAN.replace('"acme/app:gpu"', "acme/app:{version}"), "Put it in quotes if it has"),
    "misspelt BUILD key": (CLEAN + "  BUILD: {Dockerfile: a}\n", 'no key "Dockerfile". Did you mean "dockerfile"?'),
    "path outside the repo": (CLEAN + "  BUILD: {context: ../x}\n", "m.yml:13: entry 2 (gpu): BUILD.context must be"),
    "remote context": (CLEAN + "  BUILD: {context: 'https://a.example/b'}\n", "BUILD.context must be a path"),
    "a secret's value": (CLEAN + "  BUILD: {secrets: [KEY=abc]}\n", "BUILD.secrets must list names"),
    "not a map": (CLEAN + "- text\n", "m.yml:13: entry 3: must be a map"),
    "not a list": ("IMAGE_NAME: a\n", "m.yml:1: must be a list of images"),
    "empty": ("", "m.yml:1: must be a list of images"),
    "tab": (CLEAN.replace("  TARGET", "\tTARGET", 1), "m.yml:3: a tab indents this line"),
    "tab after a colon": (CLEAN.replace("TARGET: ", "TARGET:\t", 1), "m.yml:3: a tab stands where"),
    "no-break space": (CLEAN.replace("NAME: ", "NAME:\xa0", 1), "m.yml:1: a no-break space"),
    "Latin-1": (CLEAN.encode("latin-1"), "m.yml:6: byte 0xE9 is not Unicode"),
    "control character": (CLEAN + "  A: \x07\n", "m.yml:13: the control character U+0007"),
    "two documents": (f"{CLEAN}---\n{CLEAN}", "m.yml:14: a second YAML document"),
    "alias loop": ("- &a {<<: *a}\n", "m.yml:1: no finished anchor &a comes before *a"),
    "alias bomb": (BOMB, "more than the limit of 250,000 values"),
    "a long text many times": (f"- &a {'x' * 100_000}\n" + "- *a\n" * 3000, "more than the limit of 250,000 values"),
    "deep": ("[" * 5000, "m.yml:1: nested deeper than the limit of 32 levels"),
    "large": ("#" * (4 * 2**20 + 1), "m.yml:1: is larger than the limit of 4 MiB"),
    "many": ("- {}\n" * 257, "has 257 images, and GitHub runs at most 256"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_config_is_refused_with_its_place_and_cause(generate, fault):
    content, message = BAD[fault]
    ran = generate(content)
    assert not ran.ok
    assert message in ran.log
    assert "matrix=" not in ran.log


def test_every_bad_entry_is_reported_at_once(generate):
    assert generate("- IMAGE_NAME: a\n- IMAGE_NAME: b\n").log.count("needs TAGS") == 2


@pytest.mark.parametrize("argument", ["NOVALUE", "=1", "TAGS=x"])
def test_a_bad_build_argument_is_refused(generate, argument):
    assert f"'{argument}' is not a build argument" in generate(CLEAN, "-b", argument).log


def test_a_missing_file_is_named(generate):
    assert "nowhere.yaml:1: cannot be read" in generate(CLEAN, file="nowhere.yaml").log


def test_it_is_one_short_file_that_needs_nothing_but_pyyaml(tmp_path):
    (tmp_path / "yaml").symlink_to(yaml.__path__[0])
    (tmp_path / "gen.py").write_text(script(), "utf-8")
    (tmp_path / "m.yaml").write_text(CLEAN, "utf-8")
    argv = [sys.executable, "-BS", "gen.py", "m.yaml", "-b", "NEW=1"]
    done = subprocess.run(argv, cwd=tmp_path, env={"LC_ALL": "C"}, capture_output=True, text=True, check=True)
    assert images(done.stdout) == [image | {"NEW": "1"} for image in EXPECTED]
    assert len(script().splitlines()) <= 450


def test_joining_leaves_no_name_undefined_or_defined_twice():
    names = [node.name for node in ast.parse(script()).body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    assert len(names) == len(set(names))
    argv = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=E9,F", "--target-version=py310", "-"]
    done = subprocess.run(argv, input=script(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
