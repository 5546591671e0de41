"""The sdist, and the wheel that is built from it."""

import ast
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from configparser import ConfigParser
from email import message_from_bytes
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PACKAGES = sorted(ROOT.glob("[!.]*/mj_*"))
STRAYS = ("game.mjlog", "review-game-0.html", "logs/2024.db")


def built(target, source):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    (file,) = (source / "dist").iterdir()
    return file


def files_under(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file for file in files if "__pycache__" not in file.parts}


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    """Unpacked. It is built from a checkout in which a user has left some files."""
    checkout, unpacked = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("sdist")
    ignored = shutil.ignore_patterns(".*", "__pycache__", "data", "dist")
    shutil.copytree(ROOT, checkout, ignore=ignored, dirs_exist_ok=True)
    shutil.copy(ROOT / ".gitignore", checkout)
    for stray in STRAYS:
        (checkout / stray).parent.mkdir(exist_ok=True)
        (checkout / stray).touch()
    with tarfile.open(built("sdist", checkout)) as tar:
        tar.extractall(unpacked, filter="data")
    (folder,) = unpacked.iterdir()
    return folder


@pytest.fixture(scope="module")
def wheel(sdist):
    with zipfile.ZipFile(built("wheel", sdist)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def about(wheel, name):
    (content,) = [data for path, data in wheel.items() if path.endswith(f".dist-info/{name}")]
    return content


def test_the_sdist_has_the_tests_and_docs_and_nothing_of_the_users(sdist):
    for file in files_under(ROOT / "tests") | files_under(ROOT / "docs") | {ROOT / "Makefile"}:
        assert (sdist / file.relative_to(ROOT)).exists()
    assert not any((sdist / stray).exists() for stray in STRAYS)


def test_the_wheel_is_the_seven_packages_whole_and_nothing_else(wheel):
    expected = {
        file.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for file in files_under(package)
    }
    assert {name for name in wheel if ".dist-info/" not in name} == expected
    assert len(PACKAGES) == 7 and all(f"{package.name}/py.typed" in wheel for package in PACKAGES)
    assert {
        "mj_agent/starter.safetensors",
        "mj_agent/starter3.safetensors",
        "mj_agent/review/templates/review.html",
    } < expected


def test_each_command_is_in_the_wheel(wheel):
    scripts = ConfigParser()
    scripts.read_string(about(wheel, "entry_points.txt").decode())
    assert len(scripts["console_scripts"]) == 13
    for target in scripts["console_scripts"].values():
        module, function = target.split(":")
        assert f"\ndef {function}(".encode() in wheel[module.replace(".", "/") + ".py"]


def test_all_that_it_imports_is_required_outside_the_tests(wheel):
    lines = message_from_bytes(about(wheel, "METADATA")).get_all("Requires-Dist")
    required = {canonicalize_name(Requirement(line).name) for line in lines if "'test'" not in line}
    required |= {"aiohttp", "llvmlite"}  # fsspec[http] and numba choose their versions
    imported = set()
    for source in (data for name, data in wheel.items() if name.endswith(".py")):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    imported.remove("compression")  # Python's own from 3.14, and only there is it imported
    imported -= {*sys.stdlib_module_names, *(package.name for package in PACKAGES)}
    providers = packages_distributions()
    assert "torch" in imported
    for module in imported:
        assert required & set(map(canonicalize_name, providers.get(module, []))), module


def test_the_tested_versions_lie_within_the_ranges():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if not line.startswith("#"))
    extras = [line for extra in project["optional-dependencies"].values() for line in extra]
    for requirement in map(Requirement, [*project["dependencies"], *extras]):
        if requirement.name != project["name"]:
            assert pins[requirement.name] in requirement.specifier, requirement
