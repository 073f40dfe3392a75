"""Finds and fetches Docker's images, and recognises one whose id differs in another engine.

An image's id is the digest of its config in the classic image store, and of its manifest in the
containerd store. Both agree on its layers and settings, which are here called its contents.
"""

from contextlib import suppress

import docker
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException, ImageNotFound
from docker.models.images import Image

from assay.common.files import fingerprint
from assay.common.terminal import say
from assay.sandboxes.backends.docker.container import engine_errors

REPOSITORY = "assay-environment"
_COMMONEST_PLATFORM = "linux/amd64"
_LACKS_THE_PLATFORM = ("no matching manifest", "no match for platform")
_SETTINGS = ("Env", "Entrypoint", "Cmd", "User", "WorkingDir", "Volumes")


def contents_of(image: Image) -> str:
    """Return a digest of the image's layers and settings.

    Empty settings are left out, since engines differ in whether they state them.
    """
    config = image.attrs.get("Config") or {}
    settings = {name: config[name] for name in _SETTINGS if config.get(name)}
    return fingerprint(image.attrs["Architecture"], image.attrs["RootFS"].get("Layers"), settings)


def keep_as(image: Image, pinned_id: str) -> None:
    """Tag the image, so that `docker image prune` spares it and `find` knows it by that id."""
    image.tag(REPOSITORY, _tag(pinned_id))


def find(client: docker.DockerClient, name: str, contents: str | None = None) -> Image | None:
    """Return the image if the engine has it.

    An id that this engine lacks may be the tag of an image with the same `contents`.
    """
    with engine_errors(f"find the image {name}"):
        with suppress(ImageNotFound):
            return client.images.get(name)
        with suppress(ImageNotFound):
            if contents:
                image = client.images.get(f"{REPOSITORY}:{_tag(name)}")
                return image if contents_of(image) == contents else None
    return None


def fetch(client: docker.DockerClient, name: str, platform: str | None = None) -> Image:
    """Return the image, for `platform` if one is named. It is pulled unless the engine has it."""
    image = find(client, name)
    if image and platform in (None, f"linux/{image.attrs['Architecture']}"):
        return image
    say(f"Fetching the image {name}")
    with engine_errors(f"fetch the image {name}"):
        try:
            _pull(client, name, platform)
        except DockerException as error:
            is_amd64 = client.version()["Arch"] == "amd64"
            if platform or is_amd64 or not any(it in str(error) for it in _LACKS_THE_PLATFORM):
                raise
            say(
                f"It is not made for this CPU, so its {_COMMONEST_PLATFORM} build will be emulated."
            )
            _pull(client, name, _COMMONEST_PLATFORM)
        return client.images.get(name)


def _pull(client: docker.DockerClient, name: str, platform: str | None) -> None:
    try:
        progress = client.api.pull(name, stream=True, decode=True, platform=platform)
    except DockerException as error:
        if isinstance(error, APIError) or not isinstance(error.__context__, StoreError):
            raise
        say(f"Trying without a login, since Docker's credential helper failed: {error.__context__}")
        progress = client.api.pull(
            name, stream=True, decode=True, platform=platform, auth_config={}
        )
    # The status is 200 by the time that a download fails, so the error is in the stream.
    for each in progress:
        if message := (each.get("errorDetail") or {}).get("message") or each.get("error"):
            raise DockerException(message)


def _tag(image_id: str) -> str:
    return image_id.removeprefix("sha256:")[:12]
