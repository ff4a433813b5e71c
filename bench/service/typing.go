package service

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/sandmesh/sandmesh/bench/results"
)

// TypingRows compares a key in the console's editor in a long script with one in a short script. It needs Chromium.
func TypingRows(binary, peer string) []results.Row {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		fmt.Fprintln(os.Stderr, "skipped:", err)
		return nil
	}
	p := startProgram(binary, peer)
	defer p.stop()
	browser := exec.Command("node", "service/typing.mjs", chromium, p.url, key, "400", "4000")
	browser.Stderr = os.Stderr
	var short, long time.Duration
	results.Must(fmt.Sscan(string(results.Must(browser.Output())), &short, &long))
	const measure = "A key in the console's editor, processor time: 4,000 lines against 400"
	return []results.Row{results.Times(measure, long*time.Microsecond, short*time.Microsecond).AtMost(2)}
}
