#!/bin/bash
# A bare system of another Debian release, with no Python and no compiler, to rebuild wheels in.
. "$(dirname "$0")/../common.sh"
command -v micromamba >/dev/null || { echo "error: micromamba is not on PATH; install it" >&2; exit 1; }
apt_install debootstrap debian-archive-keyring util-linux
stop_if_current
sudo=()
[ "$(id -u)" = 0 ] || sudo=(sudo)

release=trixie
[ "$(. /etc/os-release; echo "${VERSION_CODENAME:-}")" != $release ] || release=bookworm
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
"${sudo[@]}" rm -rf "$DIR/debian"
# Unpacked and not configured, which is all that a chroot needs.
"${sudo[@]}" debootstrap --variant=minbase --foreign $release "$DIR/debian" ${mirror:+"$mirror"} >"$DIR/debootstrap.log" ||
  { tail "$DIR/debootstrap.log" >&2; exit 1; }
"${sudo[@]}" chown -hR "$(id -u)" "$DIR/debian"
rm -rf "$DIR/debian/var/cache/apt" "$DIR/debian/var/lib/apt" "$DIR"/debian/dev/*
# In a container, debootstrap leaves a link here.
rm -rf "$DIR/debian/proc"
mkdir "$DIR/debian/proc"
finish
