"""The reasons for which PyPI refuses an upload, as far as the file alone shows them.

Its size and a local version are left to the caller.
The rules follow pypi/warehouse: forklift/legacy.py, forklift/metadata.py, utils/wheel.py and utils/zipfiles.py.
"""

import configparser
import re
import tarfile
import zipfile
from collections.abc import Iterator
from email.utils import parseaddr
from pathlib import Path
from typing import Any

import email_validator
import readme_renderer.rst
import rfc3986  # type: ignore[import-untyped]
import trove_classifiers
from packaging.metadata import Metadata, parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

MIB = 2**20

_LINUX = "x86_64|i686|aarch64|armv7l|ppc64le|s390x"
_PLATFORM = re.compile(
    r"any|win32|win_(arm64|amd64|ia64)|linux_armv[67]l"
    rf"|manylinux(1|2010)_(x86_64|i686)|manylinux2014_({_LINUX}|ppc64)"
    rf"|manylinux_\d+_\d+_({_LINUX}|riscv64|ppc64)|musllinux_\d+_\d+_({_LINUX}|riscv64)"
    r"|macosx_(10_\d+|(1[1-5]|2[6-9]|[3-9]\d)_0)_(ppc|ppc64|i386|x86_64|arm64|intel|fat|fat3|fat64|universal2?)"
    r"|ios_\d+_\d+_(arm64|x86_64)_iphone(os|simulator)|android_\d+_(armeabi_v7a|arm64_v8a|x86|x86_64)"
    r"|pyemscripten_\d+_\d+_wasm32"
)


def refusals(file: Path) -> list[str]:
    try:
        return list(_of_wheel(file) if file.name.endswith(".whl") else _of_sdist(file))
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, InvalidWheelFilename) as error:
        return [f"it is not a valid wheel or sdist ({error})"]
    except InvalidRequirement as error:
        return [f"its metadata is invalid ({error})"]
    except ExceptionGroup as group:
        return [f"its metadata is invalid ({error})" for error in group.exceptions]


def _of_wheel(file: Path) -> Iterator[str]:
    _, version, _, tags = parse_wheel_filename(file.name)
    for platform in sorted({tag.platform for tag in tags if not _PLATFORM.fullmatch(tag.platform)}):
        advice = ". A compiled wheel needs a manylinux tag, which auditwheel gives it" if "linux" in platform else ""
        yield f"it takes no wheel for the platform {platform}{advice}"
    start, version_text = file.name.split("-")[:2]
    folder = f"{start}-{version_text}.dist-info"
    with zipfile.ZipFile(file) as wheel:
        yield from _of_zip(wheel, file.stat().st_size)
        names = set(wheel.namelist())
        if missing := [name for name in ("METADATA", "WHEEL", "RECORD") if f"{folder}/{name}" not in names]:
            yield f"it has no {folder}/{missing[0]}"
            return
        metadata = _metadata(wheel.read(f"{folder}/METADATA"))
        if (entry_points := f"{folder}/entry_points.txt") in names:
            yield from _of_entry_points(wheel.read(entry_points))
    if start != _file_name(metadata) or version != metadata.version:
        yield f"its name must start with {_file_name(metadata)}-{metadata.version}. A newer build backend does that"
    yield from _of_licenses(metadata, f"{folder}/licenses", names)
    yield from _of_metadata(metadata)


def _of_zip(wheel: zipfile.ZipFile, size: int) -> Iterator[str]:
    members = wheel.infolist()
    if (unpacked := sum(member.file_size for member in members)) > max(64 * MIB, 50 * size):
        yield f"it unpacks to {unpacked // size} times its size, and 50 is the most"
    seen = set()
    for member in members:
        if member.filename in seen:
            yield f"it holds {member.filename} twice"
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            yield f"{member.filename} is compressed with another method than deflate"
        elif member.flag_bits & 0x8 or member.comment or re.search(r"[\x00-\x1f\x7f]", member.filename):
            yield f"the entry {member.filename!r} has a data descriptor, a comment or a control character"
        seen.add(member.filename)


def _of_entry_points(data: bytes) -> Iterator[str]:
    parser = configparser.ConfigParser(delimiters="=")
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(data.decode())
    except (configparser.Error, UnicodeError) as error:
        yield f"its entry_points.txt is invalid ({error})"
        return
    for section in filter(parser.has_section, ("console_scripts", "gui_scripts")):
        yield from (f'"{name}" cannot name a command' for name in parser[section] if not re.fullmatch(r"[\w.-]+", name))


def _of_sdist(file: Path) -> Iterator[str]:
    with tarfile.open(file, "r:gz") as sdist:
        names = set(sdist.getnames())
        top, *others = {name.partition("/")[0] for name in names} or {""}
        if others or f"{top}/PKG-INFO" not in names or not (described := sdist.extractfile(f"{top}/PKG-INFO")):
            yield "an sdist must hold one folder, with a PKG-INFO in it"
            return
        metadata = _metadata(described.read())
        yield from (f"{member.name} is stored as a sparse file" for member in sdist if member.issparse())
    if file.name != (name := f"{_file_name(metadata)}-{metadata.version}.tar.gz"):
        yield f"its name must be {name}. A newer build backend does that"
    yield from _of_licenses(metadata, top, names)
    yield from _of_metadata(metadata)


def _metadata(text: bytes) -> Metadata:
    """Return the metadata as PyPI gets it: without placeholders, and without what twine leaves out."""
    parsed, unparsed = parse_email(text)
    if unparsed:
        raise ExceptionGroup("", [ValueError(f"{field} is unknown or malformed") for field in unparsed])
    fields: Any = {key: value for key, value in parsed.items() if value not in ("", [""], "UNKNOWN", ["UNKNOWN"])}
    if fields.get("metadata_version") in ("1.0", "1.1", "1.2", "2.1", "2.2", "2.3"):
        fields.pop("license_files", None)
    return Metadata.from_raw(fields)


def _file_name(metadata: Metadata) -> str:
    return canonicalize_name(metadata.name).replace("-", "_")


def _of_licenses(metadata: Metadata, folder: str, names: set[str]) -> Iterator[str]:
    for name in metadata.license_files or ():
        if f"{folder}/{name}" not in names:
            yield f"its metadata names the license file {name}, which is not in {folder}"


def _of_metadata(metadata: Metadata) -> Iterator[str]:
    related = map(Requirement, [*(metadata.provides_dist or ()), *(metadata.obsoletes_dist or ())])
    for requirement in (*(metadata.requires_dist or ()), *related):
        if requirement.url:
            yield f"it depends on a URL ({requirement}). Depend on a version from an index, even in an extra"
    if len(metadata.summary or "") > 512:
        yield "its summary is longer than 512 characters"
    if metadata.license and metadata.license_expression:
        yield "it has both License and License-Expression. Keep the expression"
    for classifier in metadata.classifiers or ():
        if classifier not in trove_classifiers.classifiers:
            yield f'"{classifier}" is not among https://pypi.org/classifiers/'
    yield from _of_addresses(metadata)
    is_rst = (metadata.description_content_type or "text/x-rst").startswith("text/x-rst")
    if is_rst and (metadata.description or "").strip() and not readme_renderer.rst.render(metadata.description or ""):
        yield "its description is not valid reStructuredText. If it is Markdown, set its content type"


def _of_addresses(metadata: Metadata) -> Iterator[str]:
    for address in filter(
        None, (parseaddr(each or "")[1] for each in (metadata.author_email, metadata.maintainer_email))
    ):
        try:
            email_validator.validate_email(address, check_deliverability=False)
        except email_validator.EmailNotValidError:
            yield f'"{address}" is not a valid email address'
    links = metadata.project_urls or {}
    yield from (
        f'the link\'s label "{label}" must have 1 to 32 characters' for label in links if not 0 < len(label) <= 32
    )
    for url in (*filter(None, (metadata.home_page, metadata.download_url)), *links.values()):
        if not _is_web_address(url):
            yield f'"{url}" is not an http or https URL'


def _is_web_address(url: str) -> bool:
    validator = rfc3986.validators.Validator().allow_schemes("http", "https").require_presence_of("scheme")
    try:
        validator.check_validity_of("scheme", "host", "port", "path", "query").validate(
            rfc3986.uri_reference(url).normalize()
        )
    except rfc3986.exceptions.ValidationError:
        return False
    return True
