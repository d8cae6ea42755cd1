# Sourced by each setup.sh, whose one argument is the folder to fill.
set -euo pipefail
HERE=$(dirname "$(readlink -f "$0")")
DIR=$(realpath -m "${1:?usage: setup.sh DIR}")
mkdir -p "$DIR"
# Two suites that run side by side may need the same folder. `--close` keeps the lock from any server that starts here.
[ "${LOCKED_LAB:-}" = "$DIR" ] || LOCKED_LAB=$DIR exec flock --close "$DIR.$(basename "$0").lock" bash "$0" "$@"

# Installs the Debian packages that are missing. With ONLY_SYSTEM_PACKAGES set, the script then ends.
apt_install() {
  local missing=() package sudo=()
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  if [ ${#missing[@]} -gt 0 ]; then
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    # Suites are set up side by side, and `update` does not wait for another apt.
    local apt=("${sudo[@]}" flock /var/lib/apt apt-get)
    "${apt[@]}" -qq update
    "${apt[@]}" -qq -o DPkg::Lock::Timeout=600 install -y --no-install-recommends "${missing[@]}" >/dev/null
  fi
  [ -z "${ONLY_SYSTEM_PACKAGES:-}" ] || exit 0
}

conda_create() {
  command -v micromamba >/dev/null || { echo "error: micromamba is not on PATH; install it" >&2; exit 1; }
  MAMBA_ROOT_PREFIX=$DIR/mamba micromamba create -q -y -c conda-forge "$@"
}

pip_into() {
  python3 -m pip install -q --no-warn-conflicts --root-user-action ignore --upgrade --target "$@"
}

# Ends the script if DIR was filled by these very scripts, and those in $SHARED. `finish` records that it was.
stamp() { find "$HERE" ${SHARED:+"$SHARED"} -type f | LC_ALL=C sort | xargs -d '\n' cat | sha256sum; }
stop_if_current() { [ "$(cat "$DIR/stamp" 2>/dev/null)" != "$(stamp)" ] || exit 0; }
finish() { stamp > "$DIR/stamp"; }
