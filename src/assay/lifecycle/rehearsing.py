"""`assay rehearse` prepares the scratch study that Snakemake then runs."""

from contextlib import suppress
from pathlib import Path

from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import no_invocation
from assay.lifecycle.rehearsal import Terms, create_rehearsal, is_rehearsal, rehearsal_of, terms_of
from assay.lifecycle.validation import load_study
from assay.study.config.reader import Config
from assay.study.layout import Study


def prepare_rehearsal(root: Path, terms: Terms) -> Path:
    """Make or resume the study's rehearsal, and return its folder."""
    config = Config(root)
    if not config.cells:
        raise AssayError("The study has no cells of its own, so there is nothing to rehearse.")
    rehearsal = rehearsal_of(config.study)
    with no_invocation(rehearsal):
        if not _can_resume(rehearsal, terms):
            create_rehearsal(config.study, terms)
    say("A rehearsal: every model is a script, nothing is bought, and record/ is not touched.")
    return rehearsal.root


def _can_resume(rehearsal: Study, terms: Terms) -> bool:
    """Tell whether it was interrupted, and nothing has changed. A finished one starts afresh."""
    if is_rehearsal(rehearsal) and terms_of(rehearsal) == terms:
        with suppress(AssayError):
            study_state = load_study(rehearsal.root)
            return study_state.committed and not study_state.complete
    return False
