"""The digest of a pinned environment, which plans store."""

from assay.sandboxes.pinning import DigestParts, parse_digest, with_additions
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment

IMAGE, DATABASE = (f"sha256:{digit * 64}" for digit in "12")
BARE = PinnedEnvironment(IMAGE, "x86_64")


def test_environment_that_adds_nothing_has_its_images_digest():
    assert with_additions(BARE, Environment(image="app")) == BARE
    assert parse_digest(BARE) == DigestParts(IMAGE, False, None, None, {})


def test_additions_keep_their_stored_spelling_and_are_read_back():
    environment = Environment(image="app", runtime="runsc", platform="linux/amd64")
    pinned = with_additions(BARE, environment, has_workspace_files=True, images={"db": DATABASE})
    assert pinned.digest == (
        f"{IMAGE} + the image's workspace + runtime runsc + platform linux/amd64 + db={DATABASE}"
    )
    assert parse_digest(pinned) == DigestParts(
        IMAGE, True, "runsc", "linux/amd64", {"db": DATABASE}
    )
