# Sourced by the scripts that start a Docker engine. They set `state`, and hold a lock on file 9.

# Usage: start_engine [SOCKET]    (the default socket, if none is given)
# The engine gets a network namespace of its own, and reads its settings from $state/daemon.json.
start_engine() {
  local host=(${1:+--host "unix://$1"}) containerd=$state/exec/containerd
  answers() { docker "${host[@]}" info >/dev/null 2>&1; }
  # A process is known by its arguments, because a dead one's id may be another program's by now.
  lives() { grep -qsaF -- "$2" "/proc/$(cat "$1" 2>/dev/null || echo 0)/cmdline"; }

  answers && return
  if ! lives "$state/pid" "$state/data"; then
    # A killed engine's containerd lives on, and is used again. A dead one's files would mislead.
    if ! lives "$containerd/containerd.pid" "$containerd"; then
      rm -f "$containerd"/containerd.{pid,sock,sock.ttrpc}
    fi
    rm -f "$state/pid"
    setsid -f unshare -n sh -c 'ip link set lo up; exec dockerd "$@"' sh "${host[@]}" \
      --data-root "$state/data" --exec-root "$state/exec" --pidfile "$state/pid" \
      --config-file "$state/daemon.json" </dev/null >"$state/log" 2>&1 9>&-
  fi
  local deadline=$((SECONDS + 90))
  until answers; do
    if ((SECONDS > deadline)); then
      echo "The engine did not start. The end of $state/log:" >&2
      tail -n 20 "$state/log" >&2
      exit 1
    fi
    sleep 0.5
  done
}
