// Command folder measures the folder backend on generated documents: index time, query time and memory.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"github.com/sandmesh/sandmesh/bench/folder/folderbench"
)

func main() {
	documents := flag.Int("documents", 10_000, "number of documents")
	flag.Parse()
	f, err := folderbench.Measure(context.Background(), *documents)
	if err != nil {
		fmt.Fprintln(os.Stderr, "folder:", err)
		os.Exit(1)
	}
	const mib, step = 1 << 20, 10 * time.Microsecond
	fmt.Printf("A folder of %d documents, %.0f MiB\n\n", f.Documents, float64(f.Bytes)/mib)
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "First search, which builds the index\t%v\n", f.Index.Round(time.Millisecond))
	fmt.Fprintf(w, "Search, median\t%v\n", f.QueryMedian.Round(step))
	fmt.Fprintf(w, "Search, 95th percentile\t%v\n", f.Query95.Round(step))
	fmt.Fprintf(w, "Search that rescans and takes in a changed file\t%v\n", f.Refresh.Round(step))
	fmt.Fprintf(w, "Heap held by the index\t%.0f MiB\n", float64(f.Heap)/mib)
	_ = w.Flush() // like fmt.Print, it has nowhere to report to
}
