#!/usr/bin/env bash
# Docker's buildx plugin, and a second, newer engine on the socket STATE_DIR/docker.sock.
# Usage, as root and after docker-up.sh: buildkit-up.sh STATE_DIR    (safe to run again)
# Debian 12's engine knows neither heredocs nor the containerd image store, so both come from
# Debian 13. The tests look in ASSAY_NEWER_DOCKER, or else in /var/tmp/assay-buildkit.
# Stop the engine with: kill "$(cat STATE_DIR/pid)"
set -euo pipefail
mkdir -p "${1:?usage: buildkit-up.sh STATE_DIR}"
state=$(realpath "$1")
exec 9>"$state/lock"
flock 9

# Debian 13's runc needs a newer C library, so the engine is left to find this machine's.
if [[ ! -d $state/bin ]]; then
  rm -rf "$state/root" "$state/draft"
  mmdebstrap --quiet --variant=extract --include=docker.io,docker-buildx trixie "$state/root"
  mkdir "$state/draft"
  mv "$state"/root/usr/{sbin/dockerd,bin/containerd,bin/containerd-shim-runc-v2} \
    "$state/root/usr/libexec/docker/cli-plugins/docker-buildx" "$state/draft"
  rm -rf "$state/root"
  mv "$state/draft" "$state/bin"
fi
if ! docker buildx version >/dev/null 2>&1; then
  install -D "$state/bin/docker-buildx" /usr/local/lib/docker/cli-plugins/docker-buildx
fi

source "$(dirname "$0")/engine.sh"
echo '{"features": {"containerd-snapshotter": true}}' >"$state/daemon.json"
PATH=$state/bin:$PATH start_engine "$state/docker.sock"
