import signal
import subprocess
import sys

import pytest

from assay.execution.jobs import INTERRUPTED

CTRL_C = "import signal; signal.raise_signal(signal.SIGINT)"


@pytest.fixture
def launch(tmp_path):
    def launch(script):
        (tmp_path / "script.py").write_text(script)
        return subprocess.run(
            [sys.executable, "-m", "assay.common.launch", "script.py", "s"],
            cwd=tmp_path,
            capture_output=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return launch


def test_ctrl_c_while_a_worker_starts_ends_it_in_silence(launch):
    done = launch(CTRL_C)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_ctrl_c_within_a_job_is_explained(launch, tmp_path):
    done = launch(
        f"import sys; from assay.execution.jobs import job\nwith job(sys.argv[1]): {CTRL_C}"
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert [path.read_text() for path in tmp_path.glob(".assay/failures/*/*")] == [INTERRUPTED]
