#!/bin/sh
# Checks this bundle and unpacks its program, which then installs the rest. It needs no network.
set -eu

usage() {
  echo "usage: install [--prefix FOLDER] [--service]"
  echo "Installs or updates edgespec, with this bundle's model, templates and draft memory. Saved reports are kept."
  echo "  --prefix FOLDER  Put the command in FOLDER/bin. [default: ~/.local]"
  echo "  --service        Have systemd run \`edgespec serve\`, now and at every start."
  echo "The models go in EDGESPEC_HOME, or else in ~/.local/share/edgespec."
}

fail() {
  echo "install: $*" >&2
  exit 1
}

bundle=$(cd "$(dirname "$0")" && pwd)
prefix=${HOME:+$HOME/.local} service=""
while [ $# -gt 0 ]; do
  case $1 in
    --prefix) [ -n "${2:-}" ] || fail "--prefix needs a folder"; prefix=$2; shift ;;
    --prefix=?*) prefix=${1#*=} ;;
    --service) service=--service ;;
    -h | --help) usage; exit 0 ;;
    *) usage >&2; exit 2 ;;
  esac
  shift
done
[ -n "$prefix" ] || fail "HOME is not set, so give --prefix"
for tool in sha256sum tar gzip flock mktemp readlink; do
  command -v $tool >/dev/null || fail "this needs the program $tool"
done

echo "Checking the bundle"
if ! verdicts=$(cd "$bundle" && LC_ALL=C sha256sum -c SHA256SUMS 2>&1); then
  printf '%s\n' "$verdicts" | while read -r line; do [ "${line%: OK}" != "$line" ] || printf '%s\n' "$line"; done >&2
  fail "the bundle is damaged, so nothing was changed; copy it again"
fi

root=$prefix/lib/edgespec
mkdir -p "$root/versions" "$prefix/bin"
prefix=$(cd "$prefix" && pwd -P)
root=$prefix/lib/edgespec
exec 9>"$root/lock"
flock -n 9 || fail "another install is running"

remove_unless_current() {
  for old in "$@"; do [ "versions/${old##*/}" = "$(readlink "$root/current")" ] || rm -rf "$old"; done
}
# The version before the last, and whatever a kill left. The last stays, as it may still be running.
remove_unless_current "$root"/versions/*

version=$(mktemp -d "$root/versions/XXXXXXXX")
trap 'remove_unless_current "$version"' EXIT
trap 'exit 130' INT TERM HUP
echo "Unpacking the program"
tar -xzof "$bundle/runtime.tar.gz" -C "$version" || fail "the program can't be unpacked in $root"
"$version/bin/python" -I -c "" 2>/dev/null ||
  fail "this bundle is for @PLATFORM@ with glibc @GLIBC@ or later, and its program doesn't run here"
"$version/bin/python" -I -B -Xutf8 -m edgespec.shipping.installer "$bundle" "$prefix" $service
