"""A sandbox that is started and seeded, but not applied."""

import json
import sys
import tempfile
import time
from dataclasses import astuple
from pathlib import Path

import httpx
import jwt
import psutil
import pytest
from botocore.exceptions import ClientError

from slipway.errors import UserError
from slipway.sandbox.indexes import TOKENS
from slipway.workflows.config_keys import RUNNER_APP_ID, RUNNER_APP_PRIVATE_KEY, settings_of
from tests.ci.wheels import sdist
from tests.sandbox.watching import family

pytestmark = pytest.mark.slow

STACK = """
production: true
github: {owner: initech, deploy_app: 42}
aws: {region: eu-west-1, account: "012345678901"}
runners: {monthly_budget_usd: 100, pools: {gpu: {instance_types: [g6.xlarge], max_nodes: 1}}}
repos:
  model:
    visibility: public
    teams: {core: admin}
    tests: {gpu: {image: "nvcr.io/nvidia/pytorch:24.05", pool: gpu, run: pytest, secrets: [HF_TOKEN]}}
    release: {pypi: token}
"""


@pytest.fixture(scope="module")
def box(module_sandbox):
    return module_sandbox(STACK)


@pytest.fixture(scope="module")
def settings(box):
    listing = json.loads(box.pulumi("config", "--json", "--show-secrets").stdout)
    return {key.partition(":")[2]: entry for key, entry in listing.items()}


def test_the_services_listen_on_loopback_alone(box):
    listening = {
        f"http://{connection.laddr.ip}:{connection.laddr.port}"
        for pid in family(box.state.recall("services")["pid"])
        for connection in psutil.Process(pid).net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == set(astuple(box.urls))
    assert all(url.startswith("http://127.0.0.1:") for url in listening)


def test_commands_see_none_of_the_users_credentials(box, tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text("[user]\nname = THE-USERS-OWN\n")
    for name in ("HOME", "XDG_CONFIG_HOME", "PULUMI_HOME", "DOCKER_CONFIG"):
        monkeypatch.setenv("SLIPWAY_CACHE_DIR", box.env["SLIPWAY_CACHE_DIR"])
        monkeypatch.setenv(name, str(tmp_path))
    names = "AWS_PROFILE AWS_SESSION_TOKEN AWS_ENDPOINT_URL_STS GH_TOKEN GITHUB_OWNER GITHUB_TOKEN GITHUB_APP_PEM_FILE"
    for name in [*names.split(), "PULUMI_ACCESS_TOKEN", "DOCKER_AUTH_CONFIG", "TWINE_PASSWORD", "SSH_AUTH_SOCK"]:
        monkeypatch.setenv(name, "THE-USERS-OWN")
    monkeypatch.setenv("UNRELATED", "kept")

    seen = box.run("sh", "-c", "env; git config --list").stdout

    assert "THE-USERS-OWN" not in seen
    assert f"={tmp_path}\n" not in seen
    assert "UNRELATED=kept" in seen
    assert box.aws("sts").get_caller_identity()["Account"] == "012345678901"


def test_an_aws_client_with_no_settings_reaches_the_stacks_account_and_region(box):
    script = (
        "import boto3; sts = boto3.client('sts'); print(sts.get_caller_identity()['Account'], sts.meta.region_name)"
    )

    assert box.run(sys.executable, "-c", script).stdout == "012345678901 eu-west-1\n"


@pytest.mark.parametrize("prefix", ["https://github.com/", "git@github.com:", "ssh://git@github.com/"])
def test_git_reaches_the_stand_in_by_any_github_address(box, tmp_path, prefix):
    repo = box.api.post("/orgs/initech/repos", json={"name": tmp_path.name, "private": True, "auto_init": True}).json()
    address = prefix + repo["full_name"]
    assert box.run("git", "ls-remote", "--get-url", address).stdout.startswith(box.urls.github)

    box.run("git", "clone", address, tmp_path)
    box.run("sh", "-c", "echo new > file && git add file && git commit -m Add && git push", cwd=tmp_path)

    assert box.github.files(repo["full_name"], repo["default_branch"])["file"] == b"new\n"


def test_every_setting_has_a_dummy_and_secrets_are_stored_as_secrets(box, settings):
    needed = {setting.key: setting.secret for setting in settings_of(box.stack)}

    assert "HF_TOKEN" in needed
    assert {key: settings[key]["secret"] for key in needed} == needed
    assert len({settings[key]["value"] for key in needed}) == len(needed)
    assert set(TOKENS.values()) <= {settings[key]["value"] for key in needed}


def test_seeding_again_keeps_a_value_that_the_user_set(box, settings):
    box.pulumi("config", "set", "--secret", "HF_TOKEN", "mine")

    box.seed()

    assert box.setting("HF_TOKEN") == "mine"


def test_the_runner_apps_key_signs_in_to_github(box, settings):
    now = int(time.time())
    claims = {"iss": settings[RUNNER_APP_ID.key]["value"], "iat": now - 60, "exp": now + 300}
    token = jwt.encode(claims, settings[RUNNER_APP_PRIVATE_KEY.key]["value"], "RS256")

    assert box.github.api(token).get("/orgs/initech/installation").json()["app_id"] == int(claims["iss"])


def test_the_registry_serves_the_stacks_outside_image_and_its_tag_can_move(box):
    name = box.urls.registry.removeprefix("http://") + "/nvcr.io/nvidia/pytorch:24.05"
    before = box.run("crane", "digest", name).stdout.strip()

    after = box.push_image("nvcr.io/nvidia/pytorch:24.05", {"file": b"new"})
    box.seed()

    assert before != after == box.run("crane", "digest", name).stdout.strip()
    assert "PASS" in box.run("crane", "validate", "--remote", name).stdout


def upload(url, token, name, year=2020):
    with tempfile.TemporaryDirectory() as folder:
        files = {
            "content": (f"{name}-1.0.tar.gz", sdist(Path(folder), name=name, version="1.0", year=year).read_bytes())
        }
    return httpx.post(url, data={":action": "file_upload"}, files=files, auth=("__token__", token)).status_code


def test_an_index_takes_only_its_own_token_and_a_file_only_once(box):
    assert upload(box.urls.pypi, TOKENS["testpypi"], "once") == 403
    assert upload(f"{box.urls.pypi}/legacy/", TOKENS["pypi"], "once") == 200
    assert upload(box.urls.pypi, TOKENS["pypi"], "once", 2021) == 400


def test_the_indexes_are_apart_and_never_redirect_outside(box):
    assert upload(box.urls.testpypi, TOKENS["testpypi"], "trial") == 200

    assert "trial-1.0.tar.gz#sha256=" in httpx.get(f"{box.urls.testpypi}/simple/trial/").text
    assert httpx.get(f"{box.urls.pypi}/simple/trial/").status_code == 404


def test_a_placement_group_can_be_made_tagged_found_and_deleted(box):
    ec2, tags = box.aws("ec2"), [{"Key": "pool", "Value": "efa"}]
    specification = [{"ResourceType": "placement-group", "Tags": tags}]
    ec2.create_placement_group(GroupName="efa", Strategy="cluster", TagSpecifications=specification)
    ec2.create_placement_group(GroupName="other", Strategy="spread")

    [group] = ec2.describe_placement_groups(Filters=[{"Name": "tag:pool", "Values": ["efa"]}])["PlacementGroups"]
    assert (group["GroupName"], group["Strategy"], group["Tags"]) == ("efa", "cluster", tags)
    with pytest.raises(ClientError, match=r"InvalidPlacementGroup\.Duplicate"):
        ec2.create_placement_group(GroupName="efa", Strategy="cluster")
    ec2.delete_placement_group(GroupName="efa")
    with pytest.raises(ClientError, match=r"InvalidPlacementGroup\.Unknown"):
        ec2.describe_placement_groups(GroupNames=["efa"])


def test_the_deep_learning_parameter_names_an_image_that_exists(box):
    name = "/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"

    image_id = box.aws("ssm").get_parameter(Name=name)["Parameter"]["Value"]

    assert box.aws("ec2").describe_images(ImageIds=[image_id])["Images"][0]["Architecture"] == "x86_64"
    with pytest.raises(ClientError, match="ParameterNotFound"):
        box.aws("ssm").get_parameter(Name=name.replace("24.04", "24.4"))


def test_official_plugins_leave_the_relay_out(box):
    def relay_found():
        return bool(
            box.run("sh", "-c", 'grep -lsI relay "$PULUMI_HOME"/plugins/*/pulumi-resource-*', check=False).stdout
        )

    box.use_plugins(official=True)
    assert (relay_found(), box.env["PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"]) == (False, "false")
    box.use_plugins(official=False)
    assert (relay_found(), box.env["PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"]) == (True, "true")


def test_a_failed_command_raises_with_its_output(box):
    with pytest.raises(UserError, match="status 3:\nthe reason"):
        box.run("sh", "-c", "echo the reason >&2; exit 3")


def test_a_launch_template_reads_back_as_it_was_written(box):
    ec2, own_tags = box.aws("ec2"), [{"ResourceType": "launch-template", "Tags": [{"Key": "a", "Value": "b"}]}]
    first, second = {"UserData": "b25l"}, {"UserData": "dHdv"}
    ec2.create_launch_template(LaunchTemplateName="node", LaunchTemplateData=first, TagSpecifications=own_tags)
    ec2.create_launch_template_version(LaunchTemplateName="node", LaunchTemplateData=second)

    versions = ec2.describe_launch_template_versions(LaunchTemplateName="node")["LaunchTemplateVersions"]

    assert [version["LaunchTemplateData"] for version in versions] == [first, second]


def test_a_retry_of_an_aws_call_that_succeeded_does_not_repeat_it(box):
    ec2, sent = box.aws("ec2"), []
    ec2.meta.events.register("before-send", lambda request, **_: sent.append(request))
    ec2.meta.events.register("needs-retry", lambda attempts, **_: 0 if attempts == 1 else None)

    ec2.create_vpc(CidrBlock="10.77.0.0/16")

    assert len(sent) == 2
    assert [vpc["CidrBlock"] for vpc in box.aws("ec2").describe_vpcs()["Vpcs"]].count("10.77.0.0/16") == 1
