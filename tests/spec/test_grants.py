"""What `slipway check` makes of a repo's `grants`."""

import pytest

from slipway.spec import Repo
from slipway.spec.grants import Grants, PoolGrant
from tests.spec.projects import HEAD, TOP, load, mistakes

APPROVED = "    visibility: public\n    teams: {infra: admin}\n"
SEVEN_ADMINS = f"    visibility: public\n    teams: {{{', '.join(f't{n}: admin' for n in range(7))}}}\n"


def granting(grants, more=""):
    return f"{TOP}    grants: {grants}\n{more}"


@pytest.mark.parametrize("grants", ["{}", ""])
def test_empty_grants_are_hosted_runners_alone(tmp_path, grants):
    repo = load(tmp_path, granting(grants)).repos["lib"]
    assert (repo.grants, repo.uses_pools, repo.stages) == (Grants(), False, 4)


@pytest.mark.parametrize("key", ["quality: {}", "tests:", "coverage: {floor: 1}", "skip_drafts: false"])
def test_a_repo_has_grants_or_the_librarys_keys(tmp_path, key):
    [only] = mistakes(tmp_path, granting("{}", f"    {key}\n"))
    name = key.partition(":")[0]
    assert only.startswith(f"stacks/prod.yaml:7: repos.lib.{name}: the repo has `grants`, so `{name}` belongs in")


def test_a_stack_can_take_back_what_its_base_grants(tmp_path):
    own = "extends: base.yaml\nrepos: {lib: {grants: null, quality: {}}}"
    assert load(tmp_path, own, base=granting("{}")).repos["lib"].grants is None


@pytest.mark.parametrize(
    ("grants", "more", "expected"),
    [
        ("{pools: {gpus: }}", "", 'grants.pools.gpus: no pool "gpus". Did you mean "gpu"?'),
        ("{pools: {gpu: {nodes: 3}}}", "", 'grants.pools.gpu.nodes: needs 3 nodes, but pool "gpu" runs at most 2'),
        ("{pools: {gpu: {minutes: 1441}}}", "", "grants.pools.gpu.minutes: must be at most 1440"),
        ("{pools: {gpu: {nodes: 2, minutes: 600}}}", "", "grants.pools.gpu: could cost $"),
        ("{pools: {gpu: {timeout_minutes: 5}}}", "", "grants.pools.gpu.timeout_minutes: unknown key"),
        ("{secrets: [A, PYPI_TOKEN]}", "", "grants.secrets[1]: PYPI_TOKEN is one of the platform's credentials"),
        ("{secrets: DOCKER_HOST}", "", "grants.secrets[0]: a secret named DOCKER_HOST would change"),
        ("{secrets: [key, KEY]}", "", 'grants.secrets[1]: "KEY" differs from "key" only by case'),
        (
            "{secrets: PYPI_TOKEN_LIB}",
            "    release: {packages: {lib: }}",
            "grants.secrets[0]: PYPI_TOKEN_LIB publishes",
        ),
        (f"{{secrets: {[f'S{n}' for n in range(100)]}}}", "", "grants.secrets: the legs, jobs and builds name 100"),
        ("{pools: {gpu: }}", f"{APPROVED}    fork_secrets: true", "fork_secrets: is for legs with secrets"),
        ("{pools: {gpu: }}", SEVEN_ADMINS, "teams: 7 teams have admin"),
        ("{runners: true}", SEVEN_ADMINS, "teams: 7 teams have admin"),
    ],
    ids=lambda text: text[:30],
)
def test_grants_are_checked_as_legs_are(tmp_path, grants, more, expected):
    [only] = mistakes(tmp_path, granting(grants, more))
    assert only.partition(": repos.lib.")[2].startswith(expected)


def test_a_granted_pool_needs_an_aws_section(tmp_path):
    without = "".join(line for line in granting("{pools: {gpu: }}").splitlines(True) if not line.startswith("aws"))
    [only] = mistakes(tmp_path, without)
    assert "this stack needs an aws section" in only


def test_what_needs_the_legs_is_left_to_the_librarys_file(tmp_path):
    more = f"{APPROVED}    fork_secrets: true\n    release: {{packages: {{lib: {{tested_by: unit}}}}}}"
    assert load(tmp_path, granting("{pools: {gpu: }, secrets: A}", more)).repos["lib"].uses_pools


def test_a_stacks_own_legs_are_granted_just_what_they_need():
    leg = {"image": "a:1", "run": "x"}
    tests = {
        "wide": leg | {"pool": "gpu", "nodes": 2, "timeout_minutes": 10, "secrets": ["B"]},
        "long": leg | {"pool": "gpu", "timeout_minutes": 20, "secrets": ["B", "A"]},
        "hosted": leg | {"timeout_minutes": 300},
    }
    assert Repo(tests=tests).granted == Grants(pools={"gpu": PoolGrant(nodes=2, minutes=20)}, secrets=("A", "B"))
    assert Repo(tests={"own": leg | {"runner": "rocm"}}).granted == Grants(runners=True)


def test_a_pools_limit_covers_the_builds_of_wheels_too():
    release = {"packages": {"lib": {"wheels": {"image": "a:1", "pool": "gpu", "run": "x"}}}}
    repo = Repo(grants={"pools": {"gpu": {"nodes": 2}}}, release=release)
    assert repo.pool_limits == {"gpu": PoolGrant(nodes=2, minutes=120)}
    assert repo.granted.pools == {"gpu": PoolGrant(nodes=2, minutes=60)}


def test_the_tools_repo_is_named_for_the_stack_unless_it_is_given(tmp_path):
    assert load(tmp_path, HEAD).tools_repo == "slipway-prod"
    assert load(tmp_path, "github: {owner: acme, deploy_app: 1, repo_prefix: a-, tools_repo: ci}").tools_repo == "ci"
