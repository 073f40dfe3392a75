"""`assay rehearse`: readies the scratch study that Snakemake then runs."""

from contextlib import suppress
from pathlib import Path

from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.jobs import no_invocation
from assay.lifecycle.rehearsal import Terms, is_rehearsal, rehearsal_of, set_stage, terms_of
from assay.lifecycle.validation import load_study
from assay.study.config.reader import Config
from assay.study.layout import Study


def prepare_rehearsal(root: Path, terms: Terms) -> Path:
    config = Config(root)
    if not config.cells:
        raise AssayError("The study has no cells of its own, so there is nothing to rehearse.")
    rehearsal = rehearsal_of(config.study)
    with no_invocation(rehearsal):
        if not _can_resume(rehearsal, terms):
            set_stage(config.study, terms)
    say("A rehearsal: every model is a script, nothing is bought, and record/ is not touched.")
    return rehearsal.root


def _can_resume(rehearsal: Study, terms: Terms) -> bool:
    """One that was interrupted, if nothing has changed since. A finished one is made afresh."""
    if is_rehearsal(rehearsal) and terms_of(rehearsal) == terms:
        with suppress(AssayError):
            study_state = load_study(rehearsal.root)
            return study_state.committed and not study_state.complete
    return False
