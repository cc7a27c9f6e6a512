"""gen_docker_matrix.py, on image configs as people save them."""

import json
import subprocess
import sys

import pytest

from tests.workflows.scripts import BIN, script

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
def generate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def generate(content, *arguments):
        (tmp_path / "m.yml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return script("gen_docker_matrix", "m.yml", *arguments)

    return generate


def images(log, line=0):
    return json.loads(log.splitlines()[line].partition("=")[2])["include"]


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


def test_a_selection_comes_after_the_whole_matrix(generate):
    ran = generate(CLEAN, "--only", "gpu")
    assert (images(ran.log), images(ran.log, 1)) == (EXPECTED, EXPECTED[1:])


def test_a_build_map_is_no_build_argument_and_a_build_value_still_is(generate):
    build = "{<<: {context: ./ops/}, dockerfile: ops/Dockerfile, secrets: TOKEN}"
    first, second = images(generate(CLEAN.replace("  NOTE", "  BUILD: debug\n  NOTE", 1) + f"  BUILD: {build}\n").log)
    assert first == EXPECTED[0] | {"BUILD": "debug"}
    assert second == EXPECTED[1] | {"BUILD": {"dockerfile": "ops/Dockerfile", "context": "ops", "secrets": ["TOKEN"]}}


def test_a_key_that_looks_like_a_setting_gets_a_warning_beside_the_output(generate, capsys):
    assert images(generate(CLEAN + "  PLATFORMS: linux/arm64\n").log)[1]["PLATFORMS"] == "linux/arm64"
    assert "m.yml:7: PLATFORMS of gpu is only a build argument." in capsys.readouterr().err


BOMB = "- &a0 [x, x]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
BAD = {
    "same name": (CLEAN.replace("NAME: gpu", "NAME: CPU"), "m.yml:7: CPU has the name cpu, and so has cpu at m.yml:1"),
    "same tag": (
        CLEAN.replace("acme/app:gpu", "docker.io/acme/app"),
        "m.yml:7: gpu has the tag docker.io/acme/app:latest, and so has cpu at m.yml:1",
    ),
    "duplicate key": (CLEAN + "  CUDA: 13\n", "m.yml:13: entry 2: CUDA is also at m.yml:11"),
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
        "m.yml:8: a tag with braces needs",
    ),
    "placeholder read as a map": (CLEAN.replace('"acme/app:gpu"', "acme/app:{version}"), "Put it in quotes if it has"),
    "misspelt BUILD key": (CLEAN + "  BUILD: {Dockerfile: a}\n", 'no key "Dockerfile". Did you mean "dockerfile"?'),
    "path outside the repo": (CLEAN + "  BUILD: {context: ../x}\n", "m.yml:13: entry 2 (gpu): BUILD.context must be"),
    "remote context": (CLEAN + "  BUILD: {context: 'https://a.example/b'}\n", "BUILD.context must be a path"),
    "a secret's value": (CLEAN + "  BUILD: {secrets: [KEY=abc]}\n", "BUILD.secrets must list names"),
    "not a map": (CLEAN + "- text\n", "m.yml:13: entry 3: must be a map"),
    "not a list": ("IMAGE_NAME: a\n", "m.yml: must be a list of images"),
    "empty": ("", "m.yml: must be a list of images"),
    "tab": (CLEAN.replace("  TARGET", "\tTARGET", 1), "m.yml:3: has a tab"),
    "no-break space": (CLEAN.replace("NAME: ", "NAME:\xa0", 1), "m.yml:1: has a no-break space"),
    "Latin-1": (CLEAN.encode("latin-1"), "m.yml:6: is not valid UTF-8"),
    "control character": (CLEAN + "  A: \x07\n", "m.yml:13: holds the control character U+0007"),
    "two documents": (f"{CLEAN}---\n{CLEAN}", "m.yml:13: expected a single document"),
    "alias loop": ("- &a {<<: *a}\n", "m.yml:1: *a names no anchor that ends before it"),
    "alias bomb": (BOMB, "is over the limit of 20 levels, or of 100,000 values"),
    "deep": ("[" * 5000, "m.yml:1: is over the limit of 20 levels"),
    "large": ("#" * 1_000_001, "m.yml: is over the limit of 1,000,000 bytes"),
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


def test_a_missing_file_is_named():
    assert "nowhere.yaml: cannot read the image config" in script("gen_docker_matrix", "nowhere.yaml").log


def test_it_needs_nothing_but_the_reader_and_pyyaml(tmp_path):
    import yaml

    (tmp_path / "yaml").symlink_to(yaml.__path__[0])
    (tmp_path / "gen.py").write_bytes((BIN / "gen_docker_matrix.py").read_bytes())
    (tmp_path / "image_config").symlink_to(BIN / "image_config")
    (tmp_path / "m.yaml").write_text(CLEAN, "utf-8")
    argv = [sys.executable, "-BS", "gen.py", "m.yaml"]
    done = subprocess.run(argv, cwd=tmp_path, env={"LC_ALL": "C"}, capture_output=True, text=True, check=True)
    assert images(done.stdout) == EXPECTED
