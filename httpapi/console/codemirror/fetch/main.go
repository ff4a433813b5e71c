// Command fetch puts the bundle of CodeMirror into the folder that it is given, for embedding.
package main

import "github.com/sandmesh/sandmesh/httpapi/console/codemirror"

func main() { codemirror.Bundle.Main() }
