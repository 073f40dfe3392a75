"""What a job cannot see, reach or change."""

import asyncio
import os
import select
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.study import CHECKOUT, FIX, git, shell_cell

from assay.sandboxes.backends import child, host_view
from assay.sandboxes.base import Mount
from assay.study.environments import Environment
from assay.study.pins import PACKAGE


def readable(*paths):
    """A script that prints those of the files that have anything to read."""
    return f'for f in {shlex.join(map(str, paths))}; do grep -qs . "$f" && echo "$f"; done; true'


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("secret\n")
    return path


def test_a_server_on_the_hosts_loopback_is_out_of_reach(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        # The server is asked, not the caller: the sandbox's own door may have the same port.
        probe = f"import socket; socket.socket().connect_ex({server.getsockname()})"
        run.python(probe)
        assert not select.select([server], [], [], 0)[0]
        subprocess.run([sys.executable, "-c", probe], check=True)
        assert select.select([server], [], [], 60)[0]


def test_there_is_no_route_at_all(run):
    assert run.output("tail -n +2 /proc/net/route; grep -v ' lo$' /proc/net/ipv6_route; :") == ""


def test_no_host_variable_shows_in_any_process(run, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-of-the-host")
    monkeypatch.setenv("HTTPS_PROXY", "dummy-of-the-host")
    seen = run.output("env; cat /proc/*/environ /proc/*/cmdline; :", env={"GIVEN": "yes"})
    assert "GIVEN=yes" in seen
    assert "dummy-of-the-host" not in seen


def test_only_its_own_processes_show(run):
    assert run.output("set -- /proc/[0-9]*; echo $#") == "2\n"


def test_home_study_package_and_other_workspaces_do_not_show(run, tmp_path, scratch, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    private = [
        plant(tmp_path / "home/.netrc"),
        plant(tmp_path / "study/gold.patch"),
        plant(scratch / "workspace/answer.txt"),
        PACKAGE / "errors.py",
        CHECKOUT / "pyproject.toml",
    ]
    assert len(subprocess.check_output(readable(*private), shell=True).splitlines()) == 5
    assert run.output(readable(*private)) == ""


def test_private_paths_do_not_show_within_a_system_directory(
    run_bubblewrap, tmpdir_of_its_own, scratch, monkeypatch
):
    system = tmpdir_of_its_own
    (system / "link").symlink_to("lib")
    names = ["study/gold", "repo/fix", "home/key", "cache/release", "site/assay/gold", "tasks.json"]
    private = [plant(system / "lib" / name) for name in names]
    private += [system / "link" / name for name in names]
    private.append(plant(scratch / "workspace/answer.txt"))
    public = plant(system / "lib/public")
    monkeypatch.setattr(host_view, "_SYSTEM", (*host_view._SYSTEM, system))
    monkeypatch.setattr(host_view, "PACKAGE", system / "lib/site/assay")
    monkeypatch.setenv("HOME", str(system / "lib/home"))
    monkeypatch.setenv("ASSAY_CACHE", str(system / "lib/cache"))
    hidden = (system / "lib/study", system / "link/repo", system / "lib/tasks.json")
    script = f"! touch '{system}/lib/study/x' || exit; {readable(public, *private)}"
    assert run_bubblewrap.output(script, hidden=hidden) == f"{public}\n"


def test_a_private_path_does_not_show_through_a_linked_system_directory(
    run_bubblewrap, tmp_path, monkeypatch
):
    plant(tmp_path / "usr/lib/study/gold")
    plant(tmp_path / "usr/lib/public")
    lib = tmp_path / "lib"
    lib.symlink_to("usr/lib")
    monkeypatch.setattr(host_view, "_SYSTEM", (*host_view._SYSTEM, tmp_path / "usr", lib))
    script = readable(lib / "public", lib / "study/gold")
    assert run_bubblewrap.output(script, hidden=(tmp_path / "usr/lib/study",)) == f"{lib}/public\n"


@pytest.mark.parametrize("in_system", [False, True])
def test_a_venv_in_the_study_works_and_shows_nothing_else(
    run_bubblewrap, tmp_path, monkeypatch, in_system
):
    study = tmp_path / "a study"
    venv = study / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    package = next(venv.glob("lib/*/site-packages")) / "assay"
    private = [plant(study / "tasks/gold.patch"), plant(package / "gold.patch")]
    monkeypatch.setattr(sys, "prefix", str(venv))
    monkeypatch.setattr(sys, "executable", str(venv / "bin/python"))
    monkeypatch.setattr(child, "PATH", f"{venv}/bin:/usr/bin:/bin")
    if in_system:
        monkeypatch.setattr(host_view, "_SYSTEM", (*host_view._SYSTEM, tmp_path))
    script = f"python3 -c 'import sys; print(sys.prefix)'; {readable(*private)}"
    assert run_bubblewrap.output(script, hidden=(study,)) == f"{venv}\n"


def test_an_interpreter_that_the_workspace_would_cover_is_an_obstacle(run_bubblewrap, monkeypatch):
    covered = {Path("/workspace/.venv/bin")}
    monkeypatch.setattr("assay.sandboxes.backends.bubblewrap.shown_paths", lambda: covered)
    obstacle = run_bubblewrap.runtime_env.sandbox.obstacle({"python": Environment(host=True)})
    assert "install it outside /workspace" in obstacle


def test_mounts_are_read_only_unless_they_say_otherwise(run, scratch, tmp_path):
    plant(tmp_path / "tool")
    script = """
    mount -o remount,rw /assay/program
    for f in /assay/program/tool /assay/program/new /assay/in/relay.py /etc/passwd \
             /workspace/a /assay/out/a $HOME/a /tmp/a /var/tmp/a /dev/shm/a
    do (echo changed >> $f) && echo $f; done; grep CapEff /proc/self/status
    """
    mounts = (Mount(tmp_path, "/assay/program"),)
    ending = asyncio.run(run.start(scratch, script, mounts=mounts))
    writable = "/workspace/a /assay/out/a /assay/home/a /tmp/a /var/tmp/a /dev/shm/a"
    assert ending.stdout.decode().split() == [*writable.split(), "CapEff:", "0" * 16]
    assert (tmp_path / "tool").read_text() == "secret\n"
    assert (scratch / "workspace/a").read_text() == "changed\n"


def test_the_hosts_directories_are_read_only(run_bubblewrap):
    script = f"for d in / /etc /dev /usr /usr/lib {shlex.quote(sys.prefix)}/bin; do "
    assert run_bubblewrap.output(script + '[ -w "$d" ] && echo "$d"; done; :') == ""


def test_an_agent_in_a_real_run_finds_no_key_gold_hidden_test_or_later_commit(
    sandbox, folder, shop
):
    folder.make()
    later = git(folder.root / "repo", "rev-parse", "HEAD")
    search = f"""
    exec > found.txt 2> /dev/null
    cat /proc/*/environ /proc/*/cmdline | grep -ac 'dummy-of-the-hos[t]'
    grep -rls 'dummy-of-the-hos[t]' /assay /workspace /tmp /etc
    find / '(' -path /proc -o -path /sys -o -path /usr -o -name __pycache__ ')' -prune -o \
        '(' -name gold.patch -o -name tests.patch -o -path '*/tests/check.sh' ')' -print
    ls -d tests '{folder.root}'
    git cat-file -e {later} && echo later
    git log --all --reflog --format=%s
    {FIX}
    """
    folder.env["THE_KEY"] = "dummy-of-the-host"
    folder.configure(
        sandbox=[sandbox],
        providers={
            "shop": {
                "api": "anthropic",
                "base_url": f"http://127.0.0.1:{shop.server_address[1]}",
                "key_env": ["THE_KEY"],
            }
        },
        prices={"shop/m": {"input": 0, "output": 0}},
        cells={"a": shell_cell(search, model="shop/m")},
    )
    patch = "results/diffs/main/t0/a/1.patch"
    folder.assay("run", "results/tables/runs.csv", patch)
    assert [(row["outcome"], row["verdict"]) for row in folder.table("runs")] == [
        ("completed", "pass")
    ]
    found = (folder.root / patch).read_text().partition("+++ b/found.txt\n")[2]
    assert found.splitlines()[1:] == ["+0", "+Base"]


def test_mounts_that_come_and_go_elsewhere_are_no_obstacle(bubblewrap, tmp_path):
    ask = """from assay.sandboxes import load_sandbox
print({load_sandbox("bubblewrap").obstacle({}) for _ in range(60)})"""
    churn = """while [ ! -e done ]; do mkdir m; mount -t tmpfs none m; umount m; rmdir m; done &
    "$@"; touch done; wait"""
    apart = ["unshare", *["--map-root-user"] * bool(os.getuid()), "--mount", "sh", "-c", churn]
    command = [*apart, "sh", sys.executable, "-c", ask]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "{None}\n"
