#!/usr/bin/env bash
# Runs the main job on the archive for this machine, then on an install from a git URL. See make dist-check.
set -euo pipefail
repository=$(cd "$(dirname "$0")/../../.." && pwd)
node=$(node -p process.execPath)
servers=$repository/node_modules/@modelcontextprotocol
scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT

expect() {
  [[ $1 == *"$2"* ]] || { printf 'want %s in:\n%s\n' "$2" "$1" >&2; exit 1; }
}

# With an empty PATH and cache, the engine can only come from the program itself.
main_job() {
  local home
  home=$(mktemp -d "$scratch/home.XXXXXX")
  local sandmesh=(env -i "HOME=$home" "PATH=$home/nothing" "$1")
  cd "$home"
  printf 'Grüße' >note.txt
  cat >sandmesh.yaml <<YAML
backends:
  - {name: files, command: "$node", args: ["$servers/server-filesystem/dist/index.js", "$home"]}
  - {name: memory, command: "$node", args: ["$servers/server-memory/dist/index.js"], env: {MEMORY_FILE_PATH: "$home/memory.jsonl"}}
YAML
  expect "$("${sandmesh[@]}" discover --limit 3 read the contents of a text file)" 'function files_read_text_file('
  expect "$("${sandmesh[@]}" run -e '
    const { content } = await toolmesh.files_read_text_file({ path: "note.txt" });
    await toolmesh.memory_create_entities({ entities: [{ name: "note", entityType: "file", observations: [content] }] });
    (await toolmesh.memory_read_graph({})).entities[0].observations[0]')" '"Grüße"'
  expect "$(cat memory.jsonl)" 'Grüße'
  echo "ok: $("${sandmesh[@]}" version), $2"
}

cd "$repository/dist"
if command -v sha256sum >/dev/null; then sha256sum -c SHA256SUMS; else shasum -a 256 -c SHA256SUMS; fi
mkdir "$scratch/unpacked"
tar -xzf sandmesh_*_"$(go env GOHOSTOS)_$(go env GOHOSTARCH)".tar.gz --strip-components 1 -C "$scratch/unpacked"
main_job "$scratch/unpacked/sandmesh" "from the archive"

git clone -q "file://$repository" "$scratch/clone"
make -s -C "$scratch/clone" install PREFIX="$scratch/prefix"
rm -rf "$scratch/clone"
main_job "$scratch/prefix/bin/sandmesh" "installed from a git URL"
