// Package results is the benchmark's table. Each row is a ratio of two figures from the same run.
package results

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// Row compares one figure with another.
type Row struct {
	Measure, Ours, Against string
	Ratio                  float64
	// Least and Most bound Ratio where they are not zero.
	Least, Most float64
}

// Times is a row whose ratio is ours over the other's.
func Times(measure string, ours, against time.Duration) Row {
	return Row{Measure: measure, Ours: Duration(ours), Against: Duration(against), Ratio: float64(ours) / float64(against)}
}

// SpeedUp is a row whose ratio says how many times faster ours is.
func SpeedUp(measure string, ours, against time.Duration, least float64) Row {
	row := Times(measure, ours, against)
	row.Ratio, row.Least = 1/row.Ratio, least
	return row
}

// Sizes is a row of two amounts of memory.
func Sizes(measure string, oursMiB, againstMiB float64) Row {
	return Row{Measure: measure, Ours: fmt.Sprintf("%.3g MiB", oursMiB), Against: fmt.Sprintf("%.3g MiB", againstMiB), Ratio: oursMiB / againstMiB}
}

// AtMost sets a row's target.
func (r Row) AtMost(most float64) Row {
	r.Most = most
	return r
}

// Duration keeps three digits.
func Duration(d time.Duration) string {
	switch {
	case d < 999*time.Microsecond:
		return fmt.Sprintf("%.3g µs", float64(d)/float64(time.Microsecond))
	case d < 999*time.Millisecond:
		return fmt.Sprintf("%.3g ms", float64(d)/float64(time.Millisecond))
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

// Print writes the table.
func Print(out io.Writer, rows []Row) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEASURE\tOURS\tAGAINST\tRATIO\tTARGET\t")
	for _, row := range rows {
		target, verdict := "", "met"
		switch {
		case row.Least > 0:
			target = fmt.Sprintf("at least %g", row.Least)
		case row.Most > 0:
			target = fmt.Sprintf("at most %g", row.Most)
		default:
			verdict = ""
		}
		if row.Ratio < row.Least || (row.Most > 0 && row.Ratio > row.Most) {
			verdict = "MISSED"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%.2f\t%s\t%s\n", row.Measure, row.Ours, row.Against, row.Ratio, target, verdict)
	}
	return table.Flush()
}

// Race gives each side's time for one turn. The sides alternate, so that other load hits all of them.
// Within a round the median counts, and over the rounds the best.
func Race(rounds, turns int, sides ...func()) []time.Duration {
	best := make([]time.Duration, len(sides))
	for round := range rounds {
		for i, side := range sides {
			if median := Percentile(Sample(turns, side), 50); round == 0 || median < best[i] {
				best[i] = median
			}
		}
	}
	return best
}

// Sample times so many turns.
func Sample(turns int, do func()) []time.Duration {
	times := make([]time.Duration, turns)
	for i := range times {
		began := time.Now()
		do()
		times[i] = time.Since(began)
	}
	return times
}

// Percentile picks from times in any order.
func Percentile(times []time.Duration, percent int) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)*percent/100]
}

// Check ends the benchmark at an error, since no figure would mean anything after it.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must is [Check] for a value and its error.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}
