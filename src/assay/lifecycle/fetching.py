"""Gets all that a study's jobs would download, so that they need no registry.

It checks the disk's free space, but cannot see a quota.
"""

import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from assay.common.files import fingerprint, write_atomically
from assay.common.terminal import say
from assay.errors import AssayError, printable
from assay.grading.qualification import Unqualified
from assay.harnesses import load_harness
from assay.harnesses.base import Package
from assay.harnesses.install.downloads import Download, bytes_at_hand, download_all
from assay.harnesses.install.npm import NpmBundle, NpmPackage
from assay.harnesses.install.pypi import PypiPackage
from assay.lifecycle import machine
from assay.lifecycle.image_size import compressed_bytes
from assay.lifecycle.validation import StudyState
from assay.sandboxes import load_sandbox
from assay.sandboxes.base import SandboxError
from assay.sandboxes.host import pin_host
from assay.sandboxes.interpreter import python_for
from assay.study.environments import is_sif
from assay.study.layout import shared_cache
from assay.study.plan import PinnedEnvironment
from assay.tasks.suite import Suite

_SPARE_BYTES = 256 << 20
"""The space that must be free before each step, since a step's size may be unknown."""
_AGAIN = "What was fetched is kept: run `assay fetch` again to go on."


@dataclass(frozen=True)
class MissingItem:
    """An image or a program that is still to be downloaded."""

    name: str
    least_bytes: int | None
    in_cache: bool = True
    """False for Docker's images, which it keeps in a store of its own."""


def fetch(study_state: StudyState, *, only_estimate: bool = False) -> None:
    """Say what is missing and check that it fits, then download it unless `only_estimate`."""
    if not study_state.declaration.design.cells:
        say("The study's results are all imported, so there is nothing to fetch.")
        return
    shared_cache().mkdir(parents=True, exist_ok=True)
    fetcher = _Fetcher(study_state)
    items = fetcher.missing()
    say(printable(_describe(items)))
    _require_room(shared_cache(), sum(it.least_bytes or 0 for it in items if it.in_cache))
    if not only_estimate:
        try:
            fetcher.get_all()
        except (AssayError, OSError) as error:
            raise AssayError(f"{error}\n{_AGAIN}") from None


class _Fetcher:
    """Finds and downloads what one study lacks in its sandbox."""

    def __init__(self, study_state: StudyState) -> None:
        self._study, self._design = study_state.record.study, study_state.declaration.design
        self._operations = study_state.declaration.operations
        self._plan = study_state.record.plan if study_state.committed else None
        earlier = study_state.record.plan if study_state.record.frozen else None
        self._versions = machine.program_versions(self._design, earlier)
        self._sandbox_name = self._choose_sandbox(earlier.sandbox if earlier else None)
        self._sandbox = load_sandbox(self._sandbox_name)
        self._downloads: dict[Path, list[Download]] = {}

    def missing(self) -> list[MissingItem]:
        here = pin_host().platform
        pinned_environments = {
            name: self._already_provided(name) for name in self._design.environments
        }
        items = self._images(
            [name for name, found in pinned_environments.items() if not found], here
        )
        platforms = {found.platform if found else here for found in pinned_environments.values()}
        for name, package in self._packages(platforms).items():
            items.append(MissingItem(name, _least_bytes(_home(package), self._archives(package))))
        return items

    def get_all(self) -> None:
        pinned_environments = {name: self._provide(name) for name in self._design.environments}
        for package in self._packages(
            {each.platform for each in pinned_environments.values()}
        ).values():
            _require_room(shared_cache())
            download_all(_home(package), self._archives(package))
            package.install()
        suite = Suite(
            self._study, self._design, self._operations, self._sandbox, pinned_environments
        )
        if self._plan:
            machine.make_ready(self._plan, suite)
        for pinned_environment in pinned_environments.values():
            python_for(pinned_environment)
            for cell, version in self._versions.items():  # This links the npm bundles.
                self._package(cell, version, pinned_environment.platform).install()
        self._get_tasks(suite)
        done = f"Jobs need no registry now, if they see {shared_cache()} and the study's folder."
        if self._sandbox_name == "docker":
            done += " Docker's images are only in this machine's engine."
        say(done)

    def _choose_sandbox(self, pinned: str | None) -> str:
        design = self._design
        names = [pinned] if pinned and pinned in design.sandbox else design.sandbox
        obstacles = []
        for name in names:
            if (obstacle := machine.sandbox_obstacle(name, design)) is None:
                return name
            obstacles.append(f"\n  {name}: {obstacle}")
        raise AssayError(f"No listed sandbox can fetch for this study here.{''.join(obstacles)}")

    def _images(self, environments: list[str], platform: str) -> list[MissingItem]:
        wanted = {name: self._design.environments[name] for name in environments}
        as_images = {name: replace(each, host=False) for name, each in wanted.items()}
        if self._sandbox.obstacle(as_images):  # It runs on the host's own programs.
            return []
        in_cache = self._sandbox_name != "docker"
        named = [each.image for each in wanted.values()]
        named += (service.image for each in wanted.values() for service in each.services)
        images = [
            image
            for image in dict.fromkeys(named)
            if image and not self._sandbox.has(PinnedEnvironment(image, platform))
        ]
        with ThreadPoolExecutor(8) as threads:
            found = threads.map(partial(_image_bytes, platform), images)
            sizes = dict(zip(images, found, strict=True))
        built = {self._operations.dockerfiles.get(name) for name in environments} - {None}
        sizes |= dict.fromkeys(sorted(f"from {path}" for path in built))
        return [MissingItem(f"image {image}", size, in_cache) for image, size in sizes.items()]

    def _already_provided(self, environment: str) -> PinnedEnvironment | None:
        if self._plan:
            pinned_environment = self._plan.environments[environment]
        elif (receipt := self._receipt(environment)).exists():
            pinned_environment = msgspec.json.decode(receipt.read_bytes(), type=PinnedEnvironment)
        else:
            return None
        return pinned_environment if self._sandbox.has(pinned_environment) else None

    def _provide(self, environment: str) -> PinnedEnvironment:
        if pinned_environment := self._already_provided(environment):
            return pinned_environment
        _require_room(shared_cache())
        pinned_environment = machine.provide(
            self._study, self._design, self._operations, self._sandbox_name, environment, self._plan
        )
        write_atomically(self._receipt(environment), msgspec.json.encode(pinned_environment))
        return pinned_environment

    def _receipt(self, environment: str) -> Path:
        name = fingerprint(self._sandbox_name, self._design.environments[environment])
        return self._study.cache / "fetched" / name

    def _package(self, cell: str, version: str, platform: str) -> Package:
        return load_harness(self._design.cells[cell].harness).package(version, platform)

    def _packages(self, platforms: Iterable[str]) -> dict[str, Package]:
        """Return the packages that are not installed yet, by name."""
        packages = {}
        for platform in sorted(platforms):
            for cell, version in self._versions.items():
                whole = self._package(cell, version, platform)
                for part in whole.parts.values() if isinstance(whole, NpmBundle) else [whole]:
                    if not part.folder.exists():
                        if obstacle := part.obstacle():
                            raise AssayError(obstacle)
                        own = f"{self._design.cells[cell].harness} {version}"
                        packages[part.spec if isinstance(part, NpmPackage) else own] = part
        return packages

    def _archives(self, package: Package) -> list[Download]:
        """List a package's archives. None are known for a harness with an installer of its own."""
        if package.folder not in self._downloads:
            self._downloads[package.folder] = (
                package.downloads() if isinstance(package, NpmPackage | PypiPackage) else []
            )
        return self._downloads[package.folder]

    def _get_tasks(self, suite: Suite) -> None:
        tasks, bad = self._design.tasks, []
        say(f"Getting the code of {len(tasks)} task(s), and running any setup, if new.")
        for task in tasks:
            _require_room(self._study.root)
            try:
                suite.prepared(task)
            except SandboxError:
                raise
            except AssayError as error:
                if not (isinstance(error, Unqualified) and self._design.unqualified == "drop"):
                    bad.append(f"\n  {self._operations.tasks}/{task}: {error}")
                continue
            suite.kind_of(task).fetch_tools(suite.open(task))
        if bad:
            raise AssayError(f"Some tasks could not be fetched:{''.join(bad)}")


def _image_bytes(platform: str, image: str) -> int | None:
    """Find an image's size. No registry is asked about a file, or an image that Docker has."""
    if is_sif(image):
        path = Path(image).expanduser()
        return path.stat().st_size if path.is_file() else None
    docker = load_sandbox("docker")
    if not docker.obstacle({}) and docker.has(PinnedEnvironment(image, platform)):
        return None
    return compressed_bytes(image, platform.removesuffix("-musl"))


def _home(package: Package) -> Path:
    return package.home if isinstance(package, NpmPackage) else package.folder


def _least_bytes(folder: Path, downloads: list[Download]) -> int | None:
    """Return a lower bound on what is left to store. An archive is no larger than its content."""
    known = sum(each.unpacked_size or each.size or 0 for each in downloads)
    return max(known - bytes_at_hand(folder), 1) if known else None


def _describe(items: list[MissingItem]) -> str:
    lines = ["To fetch:" if items else "Every image and agent program is here."]
    for item in items:
        size = f"at least {_show_bytes(item.least_bytes)}" if item.least_bytes else "size unknown"
        place = "" if item.in_cache else ", in Docker's store"
        lines.append(f"  {item.name}: {size}{place}")
    if cached := [item.least_bytes for item in items if item.in_cache]:
        known, unknown = sum(filter(None, cached)), cached.count(None)
        needs = [f"at least {_show_bytes(known)}"] if known else []
        if unknown:
            needs.append(f"{unknown} piece(s) of unknown size")
        free = _show_bytes(shutil.disk_usage(shared_cache()).free)
        lines.append(
            f"{shared_cache()} has {free} free, and needs room for {' and '.join(needs)}. "
            "Unpacked, a download can take several times its size."
        )
    lines.append("The tasks' code and setups go in .assay/. Their size is unknown beforehand.")
    return "\n".join(lines)


def _require_room(folder: Path, needed_bytes: int = 0) -> None:
    if (free := shutil.disk_usage(folder).free) < needed_bytes + _SPARE_BYTES:
        elsewhere = ", or set ASSAY_CACHE to another folder" if folder == shared_cache() else ""
        raise AssayError(
            f"{folder} has {_show_bytes(free)} free, and fetching needs at least "
            f"{_show_bytes(needed_bytes + _SPARE_BYTES)}. Free some space{elsewhere}."
        )


def _show_bytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
