"""The Lambda package: its locked libraries, its bytes, and that it runs on Lambda's Python with nothing else."""

import hashlib
import io
import json
import platform
import subprocess
import sys
import zipfile

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from slipway.controller.config import AWS_SERVICES
from slipway.errors import UserError
from slipway.observe import downloads

pytestmark = pytest.mark.slow

ON_LAMBDA = """
import json, sys
sys.path.insert(0, sys.argv[1])
from slipway.controller import config, handlers
from slipway.controller.services import aws
connect = aws.connector("us-west-2")
services = [connect(name).meta.service_model.service_name for name in config.AWS_SERVICES]
print(json.dumps([services, handlers.app_jwt("77", sys.stdin.read(), 1000)]))
"""


@pytest.fixture(scope="module")
def built():
    from slipway.components.runners.controller_package import package

    return package(downloads.controller_wheels())


def test_another_process_in_another_folder_and_time_zone_builds_the_same_bytes(built, tmp_path):
    script = (
        "import hashlib, sys; from slipway.components.runners.controller_package import write_package; "
        "print(hashlib.sha256(write_package(tuple(sys.argv[1:])).path.read_bytes()).hexdigest())"
    )
    argv = [sys.executable, "-c", script, *reversed(downloads.controller_wheels())]
    done = subprocess.run(argv, cwd=tmp_path, env={"TZ": "Asia/Tokyo"}, capture_output=True, text=True, umask=0o077)
    assert done.stdout.strip() == hashlib.sha256(built).hexdigest(), done.stderr


def test_it_holds_the_locked_wheels_and_the_controller_and_nothing_of_this_machine(built):
    archive, locked = zipfile.ZipFile(io.BytesIO(built)), set()
    for wheel in downloads.controller_wheels():
        assert f"--hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}" in downloads.LOCK.read_text()
        locked |= {(entry.filename, entry.CRC) for entry in zipfile.ZipFile(wheel).infolist()}
    others = {entry.filename for entry in archive.infolist() if (entry.filename, entry.CRC) not in locked}
    assert {"/".join(name.split("/")[:2]) for name in others} == {"slipway/__init__.py", "slipway/controller"}
    assert {(entry.date_time, entry.compress_type) for entry in archive.infolist()} == {((1980, 1, 1, 0, 0, 0), 0)}
    assert len(built) < 50_000_000  # The most that Lambda takes without S3.
    assert "://" not in downloads.LOCK.read_text()


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the wheels are for Lambda")
def test_it_signs_and_makes_each_client_on_lambda_s_python_with_nothing_installed(built, tmp_path):
    from slipway.sandbox.toolchain import tool

    zipfile.ZipFile(io.BytesIO(built)).extractall(tmp_path)
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
    env = {"AWS_ACCESS_KEY_ID": "x", "AWS_SECRET_ACCESS_KEY": "x", "AWS_EC2_METADATA_DISABLED": "true"}
    argv = [tool(f"python{downloads.LAMBDA_PYTHON}"), "-I", "-S", "-B", "-c", ON_LAMBDA, tmp_path]
    done = subprocess.run(argv, input=pem, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    services, token = json.loads(done.stdout)
    assert services == list(AWS_SERVICES)
    assert jwt.decode(token, key.public_key(), ["RS256"], options={"verify_exp": False})["iss"] == "77"


def test_a_wheel_is_downloaded_once_and_again_if_damaged_and_never_with_another_hash(tmp_path, monkeypatch):
    (index := tmp_path / "index").mkdir()
    wheel = index / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    content = wheel.read_bytes()
    (tmp_path / "lock").write_text(f"tiny==1 --hash=sha256:{hashlib.sha256(content).hexdigest()}\n")
    monkeypatch.setattr(downloads, "LOCK", tmp_path / "lock")
    for name, value in {"SLIPWAY_CACHE_DIR": tmp_path / "cache", "PIP_FIND_LINKS": index, "PIP_NO_INDEX": 1}.items():
        monkeypatch.setenv(name, str(value))

    [cached] = downloads.controller_wheels()
    wheel.write_bytes(content + b"changed")
    assert [each.read_bytes() for each in downloads.controller_wheels()] == [content]
    cached.write_bytes(b"damaged")
    with pytest.raises(UserError, match=r"(?s)pip could not download.*DO NOT MATCH THE HASHES"):
        downloads.controller_wheels()
