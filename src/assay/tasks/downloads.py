"""Fetches a release from the Python package index by its pinned hash, into a shared cache."""

from pathlib import Path

from assay.common.files import building_once
from assay.common.package_indexes import python_index
from assay.common.secret_matcher import without_logins
from assay.errors import AssayError
from assay.study.digests import digest_file
from assay.study.layout import shared_cache
from assay.study.tasks import Release

_FILES = {".tar.": "source release (.tar.*)", ".whl": "wheel"}


def downloads() -> Path:
    """Return the cache of releases. It holds tasks' fixes, so no agent may see it."""
    return shared_cache() / "releases"


def fetch(package: str, release: Release, kind: str = ".tar.") -> Path:
    """Return a release's file, checked against its hash. `kind` is part of the file's name."""
    folder = downloads() / release.sha256
    with building_once(folder) as draft:
        if draft:
            _download(package, release, kind, draft / "source")
            if (found := digest_file(draft / "source")) != release.sha256:
                raise AssayError(
                    f"{package} {release.version} has the sha256 {found}, not the one in task.yaml."
                )
    if digest_file(folder / "source") != release.sha256:
        raise AssayError(f"{folder} does not match its hash. Delete it to fetch it again.")
    return folder / "source"


def _download(package: str, release: Release, kind: str, path: Path) -> None:
    import pypi_simple  # slow to import, and only a first run needs it

    index = python_index() or pypi_simple.PYPI_SIMPLE_ENDPOINT
    name = f"{package} {release.version}"
    refusals = (pypi_simple.NoSuchProjectError, pypi_simple.UnsupportedRepoVersionError)
    try:
        with pypi_simple.PyPISimple(index) as client:
            listed = client.get_project_page(package, timeout=60).packages
            sources = [file for file in listed if kind in file.filename]
            # Not every index lists hashes.
            matches = [file for file in sources if file.digests.get("sha256") == release.sha256]
            matches += [file for file in sources if file.version == release.version]
            if not matches:
                raise AssayError(f"the package index has no {_FILES[kind]} of {name}.")
            client.download_package(matches[0], path, verify=False, timeout=60)
    except (OSError, ValueError, *refusals) as error:
        cause = without_logins(str(error))
        raise AssayError(f"{name} could not be fetched from the package index: {cause}") from None
