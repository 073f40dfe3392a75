#!/usr/bin/env bash
# Apptainer on the PATH, and the image local/base:1 as STATE_DIR/base.sif.
# Usage, as root and after docker-up.sh: apptainer-up.sh STATE_DIR    (safe to run again)
# The tests look in ASSAY_APPTAINER, or else in /var/tmp/assay-apptainer.
set -euo pipefail
mkdir -p "${1:?usage: apptainer-up.sh STATE_DIR}"
state=$(realpath "$1")
exec 9>"$state/lock"
flock 9

if [[ ! -e $state/installed ]]; then
  micromamba create --yes --quiet --prefix "$state/env" --override-channels --channel conda-forge \
    'apptainer=1.4'
  touch "$state/installed"
fi
command -v apptainer >/dev/null || ln -sf "$state/env/bin/apptainer" /usr/local/bin/apptainer

# A user who is not root mounts an image with FUSE. This is Debian's mode, which udev would set.
[[ ! -e /dev/fuse ]] || chmod 666 /dev/fuse

# By way of a folder and with light compression, which takes a third of the time.
if [[ ! -e $state/base.sif ]]; then
  rm -rf "$state/root"
  mkdir "$state/root"
  container=$(docker create local/base:1 true)
  docker export "$container" | tar -xC "$state/root" --exclude='dev/*'
  docker rm "$container" >/dev/null
  PATH=$state/env/bin:$PATH apptainer --quiet build --force --mksquashfs-args '-comp lz4' \
    "$state/draft.sif" "$state/root"
  mv "$state/draft.sif" "$state/base.sif"
  rm -rf "$state/root"
fi
