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

answers() { docker --host "unix://$state/docker.sock" info >/dev/null 2>&1; }

# A process is known by its arguments, because a dead one's id may be another program's by now.
lives() { grep -qsaF -- "$state" "/proc/$(cat "$1" 2>/dev/null || echo 0)/cmdline"; }

if ! answers; then
  # The files that a killed engine leaves would stop the next one from starting.
  lives "$state/pid" || rm -f "$state/pid"
  containerd=$state/exec/containerd/containerd
  lives "$containerd.pid" || rm -f "$containerd".{pid,sock,sock.ttrpc}
  echo '{"features": {"containerd-snapshotter": true}}' >"$state/daemon.json"
  PATH=$state/bin:$PATH setsid -f unshare -n sh -c 'ip link set lo up
    exec dockerd --data-root "$1/data" --exec-root "$1/exec" --pidfile "$1/pid" \
      --host "unix://$1/docker.sock" --config-file "$1/daemon.json"' sh "$state" \
    </dev/null >"$state/log" 2>&1 9>&-
  deadline=$((SECONDS + 90))
  until answers; do
    if ((SECONDS > deadline)); then
      echo "The engine did not start. The end of $state/log:" >&2
      tail -n 20 "$state/log" >&2
      exit 1
    fi
    sleep 0.5
  done
fi
