#!/usr/bin/env bash
# Installs Sandmesh in each way that a user would, and has check.mjs try it. See make dist-check.
set -euo pipefail
repository=$(cd "$(dirname "$0")/../../.." && pwd)
scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT

try() {
  node "$repository/internal/tools/dist/check.mjs" --home "$(mktemp -d "$scratch/home.XXXXXX")" "$@"
}

cd "$repository/dist"
if command -v sha256sum >/dev/null; then sha256sum -c SHA256SUMS; else shasum -a 256 -c SHA256SUMS; fi
archive=$(echo sandmesh_*_"$(go env GOHOSTOS)_$(go env GOHOSTARCH)".tar.gz)
mkdir "$scratch/unpacked"
tar -xzf "$archive" --strip-components 1 -C "$scratch/unpacked"
try --program "$scratch/unpacked/sandmesh" --version "$(cut -d _ -f 2 <<<"$archive")" \
  --sbom "$scratch/unpacked/sbom.cdx.json"
echo "ok: from the archive"

git clone -q "file://$repository" "$scratch/clone"
cd "$scratch/clone"
git checkout -q -B installed
version=$(internal/tools/dist/version.sh) module=$(go list -m) commit=$(git rev-parse HEAD)

# Git is told that the module's address is the clone, and may use no other. The flags only spare a second compilation.
(cd "$scratch" && GOBIN=$scratch/gobin CGO_ENABLED=0 GONOPROXY=$module GONOSUMDB=$module GIT_ALLOW_PROTOCOL=file \
  GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$scratch/clone.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
  go install -trimpath "$module/cmd/sandmesh@$commit")
try --program "$scratch/gobin/sandmesh" --version "$version" --fetches
echo "ok: by go install from a git URL"

make -s install PREFIX="$scratch/prefix" VERSION=
cd "$scratch" && rm -rf clone
try --program "$scratch/prefix/bin/sandmesh" --version "$version"
echo "ok: by make install in a clone"
