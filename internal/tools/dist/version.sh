#!/bin/sh
# Prints the version of the sources in the working folder: their tag, or else cmd/sandmesh/VERSION and their commit.
version=$(tr -d '[:space:]' <cmd/sandmesh/VERSION)
# Without a repository of their own, git would describe one that lies around the sources.
commit=$(test -e .git && git rev-parse --verify --quiet HEAD 2>/dev/null | cut -c 1-12)
[ -n "$commit" ] || { echo "$version"; exit; }

changes=$(git status --porcelain 2>/dev/null)
if tag=$(git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null); then
  echo "$tag${changes:++dirty}"
else
  echo "$version+$commit${changes:+.dirty}"
fi
