// Command bench measures Sandmesh, with authentication and audit on, and prints one table.
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/bench/discovery"
	"github.com/sandmesh/sandmesh/bench/encoder"
	"github.com/sandmesh/sandmesh/bench/folder"
	"github.com/sandmesh/sandmesh/bench/results"
	"github.com/sandmesh/sandmesh/bench/sandbox"
	"github.com/sandmesh/sandmesh/bench/service"
	"github.com/sandmesh/sandmesh/index/embedding"
)

func main() {
	var search discovery.Options
	only := flag.String("only", "gateway,rules,server,runs,sandbox,data,mcp,discovery,encoder,folder,editor", "the parts to run")
	details := flag.Bool("details", false, "also print the figures behind the sandbox, data and discovery rows")
	binary := flag.String("binary", "../bin/sandmesh", "the program that make build leaves")
	peer := flag.String("peer", "../node_modules/.bin/mcp-server-everything", "the reference MCP server")
	model := flag.String("model", "../.tools/models/"+embedding.DefaultModel, "the folder that make model leaves")
	python := flag.String("onnx-python", "../.tools/onnx/bin/python", "a Python with ONNX Runtime; skipped if absent")
	flag.StringVar(&search.Data, "data", "../../shared/data/discovery", "folder with catalog.jsonl and queries.jsonl; skipped if absent")
	flag.StringVar(&search.Queries, "queries", "", "another file of labelled queries for the same catalog")
	flag.StringVar(&search.Searches, "searches", "", "another file of short searches for the catalog's dadl tools")
	flag.StringVar(&search.Model, "discovery-model", "", "name or folder of another model than the default, to rank by meaning")
	flag.StringVar(&search.Sizes, "sizes", "1000,10000,100000", "sizes of generated catalogs; empty for none")
	flag.IntVar(&search.StockUpTo, "stock-up-to", 10_000, "largest generated catalog given to stock Bleve, which needs a minute or more for 100000")
	flag.IntVar(&search.Rounds, "rounds", 3, "repeats of each discovery timing, of which the best counts")
	flag.Parse()
	search.Details = io.Discard
	if *details {
		search.Details = os.Stdout
	}

	parts := map[string]func() []results.Row{
		"gateway":   func() []results.Row { return service.GatewayRows(*peer) },
		"rules":     func() []results.Row { return service.RuleRows(*peer) },
		"server":    func() []results.Row { return service.ServerRows(*binary, *peer) },
		"runs":      func() []results.Row { return service.BackgroundRows(*binary, *peer) },
		"sandbox":   func() []results.Row { return sandbox.Rows(search.Details) },
		"data":      func() []results.Row { return sandbox.DataRows(search.Details) },
		"mcp":       func() []results.Row { return service.LargeResultRows(*peer) },
		"discovery": func() []results.Row { return results.Must(discovery.Rows(search)) },
		"encoder":   func() []results.Row { return encoder.Rows(*model, *python) },
		"folder":    folder.Rows,
		"editor":    func() []results.Row { return service.TypingRows(*binary, *peer) },
	}
	names := strings.Split(*only, ",")
	if slices.ContainsFunc(names, func(name string) bool { return parts[name] == nil }) {
		fmt.Fprintf(os.Stderr, "bench: -only is %q, want some of %s\n", *only, flag.Lookup("only").DefValue)
		os.Exit(2)
	}
	var rows []results.Row
	for _, name := range names {
		fmt.Fprintf(os.Stderr, "measuring: %s\n", name)
		rows = append(rows, parts[name]()...)
	}
	fmt.Println()
	results.Check(results.Print(os.Stdout, rows))
}
