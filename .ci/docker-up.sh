#!/usr/bin/env bash
# A Docker engine with gVisor, bubblewrap and the image local/base:1, on Debian with no registry.
# Usage, as root: docker-up.sh STATE_DIR    (about 40 s the first time; safe to run again)
# The engine runs in its own network namespace, so it leaves the machine's firewall and routes
# alone, and its containers reach nothing. Stop it with: kill "$(cat STATE_DIR/pid)"
set -euo pipefail
mkdir -p "${1:?usage: docker-up.sh STATE_DIR}"
state=$(realpath "$1")
exec 9>"$state/lock"
flock 9

source "$(dirname "$0")/engine.sh"

for program in dockerd mmdebstrap bwrap ip runsc; do
  if ! command -v "$program" >/dev/null; then
    flock /var/tmp/assay-apt.lock apt-get update -qq
    DEBIAN_FRONTEND=noninteractive flock -o /var/tmp/assay-apt.lock apt-get install -y -qq \
      --no-install-recommends docker.io iptables iproute2 mmdebstrap bubblewrap runsc 9>&-
    break
  fi
done

# Debian's runsc takes any network namespace of a recent kernel for the host's, and refuses it.
echo '{"runtimes": {"runsc": {"path": "/usr/bin/runsc", "runtimeArgs": ["--network=none"]}}}' \
  >"$state/daemon.json"

start_engine

# Tests build any other image that they need from this one.
if ! docker image inspect local/base:1 >/dev/null 2>&1; then
  shopt -s nullglob
  mmdebstrap --quiet --variant=apt \
    --include=python3,python3-pytest,git,bash,ca-certificates,tmux,curl,procps \
    bookworm "$state/base.tar" /etc/apt/sources.list.d/*.sources
  docker import "$state/base.tar" local/base:1
  rm "$state/base.tar"
fi
