"""Stack files as people save them."""

import codecs

import pytest

from slipway.spec import load_stack, reader
from tests.spec.projects import HEAD, load, mistakes, write

CLEAN = """\
production: true
github: {owner: acme, deploy_app: 1}
aws: {region: us-west-2, account: "012345678901"}
repos:
  trainer:
    description: "Entraîne un modèle"
    protect: ["main"]
    quality: {python: ["3.10"]}
    tests:
      a:
        image: "python:3.10"
        run: |
          pytest
          echo done
        env: {DEBUG: "on", MASK: "0755", EMPTY: ""}
      b: {image: "python:3.10", run: tox}
"""

ANCHORED = CLEAN.replace("repos:", 'x-leg: &leg {image: "python:3.10", run: unused}\nrepos:').replace(
    'b: {image: "python:3.10", run: tox}', "b: {run: tox, <<: [*leg]}"
)

FORMS = {
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16 LE": codecs.BOM_UTF16_LE + CLEAN.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16 BE": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "UTF-32": CLEAN.encode("utf-32"),
    "UTF-32 BE without a BOM": CLEAN.encode("utf-32-be"),
    "comments": "# en-tête\n" + CLEAN.replace("repos:", "repos:  # ours\n  # just one"),
    "document markers": f"---\n{CLEAN}...\n",
    "a trailing ---": f"{CLEAN}---\n",
    "no final newline": CLEAN.rstrip(),
    "anchors and merge keys": ANCHORED,
    "unquoted 3.10": CLEAN.replace('["3.10"]', "[3.10]"),
    "unquoted account id": CLEAN.replace('"012345678901"', "012345678901"),
    "yes": CLEAN.replace("true", "yes"),
    "On": CLEAN.replace("true", "On"),
    "unquoted on and 0755 as text": CLEAN.replace('"on"', "on").replace('"0755"', "0755"),
    "an empty value": CLEAN.replace('EMPTY: ""', "EMPTY: "),
    "empty sections": CLEAN + "    teams:\n    setup:\n    daily:\nstaging:\n",
    "one value for a list": CLEAN.replace('["main"]', "main").replace('["3.10"]', "3.10"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_like_the_clean_file(tmp_path, form):
    assert FORMS[form] != CLEAN
    stack = load(tmp_path, FORMS[form])
    assert stack.model_dump() == load(tmp_path, CLEAN).model_dump()
    repo = stack.repos["trainer"]
    assert (stack.production, stack.aws.account, repo.quality.python) == (True, "012345678901", ("3.10",))
    assert repo.description == "Entraîne un modèle"
    assert repo.tests["a"].env == {"DEBUG": "on", "MASK": "0755", "EMPTY": ""}
    assert repo.tests["a"].run == "pytest\necho done\n"


def test_yml_works_for_a_stack_and_for_its_base(tmp_path):
    write(tmp_path)
    (tmp_path / "stacks/base.yml").write_text(CLEAN)
    (tmp_path / "stacks/prod.yml").write_text("extends: base.yml\n")
    assert list(load_stack(tmp_path, "prod").repos) == ["trainer"]


def test_an_empty_repo_or_quality_section_asks_for_the_defaults(tmp_path):
    stack = load(tmp_path, HEAD + "repos:\n  bare:\n  linted:\n    quality:\n")
    assert stack.repos["bare"].quality is None
    assert stack.repos["linted"].quality.python == ("3.12",)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("repos:\n  a: {}\n  a: {}\n", "4: repos.a: already given on line 3"),
        ("repos:\n\ta: {}\n", "3: a tab indents this line"),
        ("repos:\n  a: {}\n  A: {}\n", '4: repos.A: "A" differs from "a" only by case'),
        ("repos:\n  a:\n    protcet: [x]\n", '4: repos.a.protcet: unknown key. Did you mean "protect"?'),
        ("repos:\n  a:\n    protect: [*-stable]\n", "4: no finished anchor &-stable comes before *-stable"),
        ("repos:\n  a:\n    description: a: b\n", "4: not valid YAML"),
        ("repos:\n  a:\n    description: !important\n", '4: repos.a.description: the YAML tag "!important"'),
        ("repos:\n  a:\n    description: {{ name }}\n", "4: a key must be text"),
        ("repos:\n  a:\n    description: a\x07\n", "4: the control character U+0007"),
        ('repos:\n  a:\n    description: "a\\e"\n', "4: repos.a.description: holds the control character U+001B"),
        ("repos:\n  a:\n    <<: text\n", "4: repos.a: << takes a map"),
        ("repos: &loop\n  a: *loop\n", "3: no finished anchor &loop"),
        ("repos:\n  a:\xa0{}\n  b: {}\n", "3: a no-break space (U+00A0) stands where"),
        ("repos:\n\xa0\xa0a: {}\n", r"3: \xa0\xa0a: unknown key"),
        ('repos:\n  a:\n    default_branch: "a\\nb"\n', r'4: repos.a.default_branch: "a\nb" is not'),
        ("---\nrepos: {}\n", "3: a second YAML document"),
        ("production:\n", "2: production: expected true or false, not nothing"),
        ("production: maybe\n", '2: production: expected true or false, not "maybe"'),
    ],
)
def test_a_bad_form_names_its_line_and_cause(tmp_path, text, expected):
    assert any(line.startswith(f"stacks/prod.yaml:{expected}") for line in mistakes(tmp_path, HEAD + text))


def test_a_legacy_encoding_is_not_guessed_at(tmp_path):
    assert mistakes(tmp_path, CLEAN.encode("cp1252")) == [
        "stacks/prod.yaml:6: byte 0xEE is not Unicode. Save the file as UTF-8"
    ]


def test_a_list_is_not_a_stack_file(tmp_path):
    assert "expected keys such as github" in mistakes(tmp_path, "- a\n")[0]


def test_size_is_limited(tmp_path):
    assert "limit of 4 MiB" in mistakes(tmp_path, HEAD + "#" * reader.MAX_BYTES)[0]


def test_nesting_is_limited_also_through_aliases(tmp_path):
    assert "limit of 32 levels" in mistakes(tmp_path, HEAD + "x-a: " + "[" * 100_000)[0]
    chain = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000))
    assert "limit of 32 levels" in mistakes(tmp_path, HEAD + chain)[0]


def test_alias_expansion_is_limited(tmp_path):
    bomb = "x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, 12))
    assert mistakes(tmp_path, HEAD + bomb) == [
        "stacks/prod.yaml:8: more than the limit of 250,000 values, with aliases expanded"
    ]
