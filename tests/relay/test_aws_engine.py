"""The AWS and Docker relays under the real engine."""

import pytest

from tests.relay.engine import Stack, sandbox_for

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with sandbox_for("aws", tmp_path_factory.mktemp("project")) as box:
        (box.project / "lib").mkdir()
        (box.project / "lib" / "util.py").write_text("helper")
        yield box


@pytest.fixture(scope="module")
def digest(box):
    return box.push_image("python:3.12", {"file": b"content"})


@pytest.fixture(scope="module")
def stack(box, digest):
    box.aws("s3").create_bucket(Bucket="files")
    box.aws("iam").create_open_id_connect_provider(
        Url="https://issuer.example", ClientIDList=["sts"], Tags=[{"Key": "cost_centre", "Value": "ml"}]
    )
    stack = Stack(box, "aws", registry=box.urls.registry)
    stack.up()
    return stack


def test_nested_outputs_and_functions_have_the_names_and_forms_of_the_sdk(stack, digest):
    assert stack.outputs == {"digest": digest, "gpus": 8, "tokens": "required", "disk": 100}


def test_provider_settings_in_a_plain_dict_take_effect(box, stack):
    assert box.aws("iam").list_role_tags(RoleName="f")["Tags"] == [{"Key": "cost_centre", "Value": "ml"}]


def test_secrets_reach_aws_and_stay_out_of_the_state(box, stack):
    assert box.aws("ssm").get_parameter(Name="/key", WithDecryption=True)["Parameter"]["Value"] == "secret-by-schema"
    variables = box.aws("lambda").get_function_configuration(FunctionName="f")["Environment"]["Variables"]
    assert variables == {"TOKEN": "secret-by-choice"}
    assert "secret-by" not in stack.state


def test_a_refresh_finds_nothing_and_changes_are_planned_and_applied(box, stack):
    assert box.aws("s3").get_object(Bucket="files", Key="k")["Body"].read() == b"one"
    steps = stack.preview("--refresh", cidr="10.1.0.0/16", disk=50, code="two")
    stack.turn(cidr="10.0.0.0/16")
    kinds = {
        name: {path: change["kind"] for path, change in (step["detailedDiff"] or {}).items()}
        for name, step in steps.items()
    }
    assert {name: step["op"] for name, step in steps.items()} == {
        "vpc": "create-replacement",
        "group": "delete-replaced",  # since the program names it
        "rule": "delete-replaced",  # since it depends on the group
        **dict.fromkeys(("template", "function", "object"), "update"),
    }
    assert kinds["vpc"] == {"cidrBlock": "update-replace"}
    assert kinds["template"] == {"blockDeviceMappings[0].ebs.volumeSize": "update"}
    assert kinds["function"] == {"code": "update"}

    stack.up(disk=100)
    assert box.aws("s3").get_object(Bucket="files", Key="k")["Body"].read() == b"two"
