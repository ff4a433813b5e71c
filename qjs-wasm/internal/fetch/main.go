// Command fetch puts the pinned engine into the folder that it is given, for embedding.
package main

import "github.com/sandmesh/sandmesh/qjs-wasm/internal/pinned"

func main() { pinned.Engine.Main() }
