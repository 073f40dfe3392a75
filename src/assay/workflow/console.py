"""What the terminal shows of a Snakemake invocation. Its log file keeps every line."""

import atexit
import logging
import signal

from assay.common.files import make_untracked
from assay.common.terminal import say
from assay.errors import Halted, Interrupted, printable
from assay.execution.jobs import begin_invocation, has_failures, take_failures
from assay.messages.status import describe_halt, describe_losses, describe_spend
from assay.record.backup import Displaced
from assay.record.cache import open_record
from assay.study.layout import Study
from assay.study.parts import is_synthesis
from assay.tables.output.cautions import cautions
from assay.tables.output.provenance import provenance, results_are_current
from assay.tables.output.report_files import REPORT
from assay.tables.output.summary import answer
from assay.workflow.internals import filter_console, is_routine

_UNEXPLAINED = (
    "A job was cancelled, was killed or could not be submitted: see above. "
    "Finished runs are kept; run the same command to go on."
)


def say_last(text: str) -> None:
    """Print this at exit, below all that Snakemake has to say."""
    atexit.register(say, "\n" + printable(text))


class Console:
    """Hides Snakemake's routine lines, and ends an invocation with its results or failures."""

    def __init__(self, study: Study, *, verbose: bool) -> None:
        self._study = study
        self._verbose = verbose
        self._explained = self._interrupted = False

    def on_start(self) -> None:
        begin_invocation(self._study)
        # A log that `git stash -u` took, and a later job wrote again, would block `git stash pop`.
        make_untracked(self._study.root / "logs" / "jobs")
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, self._on_ctrl_c)
        if not self._verbose:
            filter_console(self._is_worth_showing)

    def on_success(self) -> None:
        take_failures(self._study)  # Discard those of jobs that a cluster started again.
        record, results = open_record(self._study), self._study.root / "results"
        if not results_are_current(record):
            return
        lines = []
        if all((results / f"tables/{name}.csv").exists() for name in ("contrasts", "rates")):
            source = provenance(record)
            sentences = answer(results)
            lines.append(f"Contrasts ({source.label}; {source.analysis}):")
            lines += (f"  {sentence}" for sentence in sentences)
        lines += cautions(results)
        finals = record.state.final.items() if record.plan.design.synthesizes else ()
        made = [each.finish for key, each in finals if is_synthesis(key)]
        if failed := sum(not finish or finish.outcome != "completed" for finish in made):
            lines.append(f"{failed} of {len(made)} syntheses failed: see `assay status`.")
        lines += describe_losses(record)
        if record.plan.design.cells:
            lines.append(describe_spend(record, None))
        lines.append(f"Results are in {results}, and the record in {self._study.record}.")
        if (self._study.root / REPORT).exists():
            lines.append(f"The report is {self._study.root / REPORT}.")
        else:
            lines.append("For a report with figures, build the target `results`.")
        say_last("\n".join(lines))

    def on_error(self, *, on_cluster: bool) -> None:
        failures = take_failures(self._study)
        if self._interrupted and not failures:
            failures = [Interrupted()]
        self._explained = bool(failures)
        messages = [str(failure) for failure in failures]
        try:
            for position, failure in enumerate(failures):
                if isinstance(failure, Halted) and (record := open_record(self._study)).state.halt:
                    messages[position] = describe_halt(record)
        except Displaced as error:
            messages.append(str(error))
        # Jobs that met the same trouble may each have added a line of their own to it.
        messages = [
            each
            for each in dict.fromkeys(messages)
            if not any(other.startswith(f"{each}\n") for other in messages)
        ]
        if messages or on_cluster:
            say_last("\n\n".join(messages) or _UNEXPLAINED)

    def _on_ctrl_c(self, *_: object) -> None:
        """Remember the interrupt, since a job that it ends while starting leaves no message."""
        self._interrupted = True
        raise KeyboardInterrupt

    def _is_worth_showing(self, line: logging.LogRecord) -> bool:
        """Filter Snakemake's lines, since jobs report their own progress and failures."""
        if self._explained or self._interrupted or has_failures(self._study):
            return False
        return not is_routine(line)
