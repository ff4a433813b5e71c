package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/concurrent"
)

// What a row and its index entries take apart from its texts, on the database where that is more.
const (
	runOverhead   = 600
	callOverhead  = 300
	toolOverhead  = 500
	eventOverhead = 500
)

const (
	// deleteBatch bounds the runs, and deleteCalls the calls, that are deleted in one step.
	deleteBatch = 256
	deleteCalls = 2_000
	// shrinkStep is what a write pushes out beyond its own size, while the trail is above a bound that was lowered.
	shrinkStep = 256 << 10
)

// diskSize allows for the rest of a page, which a row may leave unused.
func diskSize(overhead, texts int) int64 { return int64(overhead + texts + min(texts, 4<<10)) }

// Share is how much of total one holder may have while others have so much: half of what they leave, and a smaller
// part the less that is. So room is left for the next holder however many have come, and none need be taken back.
func Share(total, others int64) int64 {
	left := float64(max(0, total-others))
	return int64(left * left / float64(2*total))
}

// usage is the size of one user's records: those that may be pushed out, and those that leave only by age.
type usage struct{ reads, kept int64 }

// usages go by [owner].
type usages map[int64]usage

func (u usages) add(owner int64, kept bool, size int64) {
	own := u[owner]
	if kept {
		own.kept += size
	} else {
		own.reads += size
	}
	u[owner] = own
}

// save adds to what is stored, and locks the rows. Their order keeps two transactions from deadlocking.
func (u usages) save(s session) error {
	var rows [][]any
	for _, owner := range slices.Sorted(maps.Keys(u)) {
		rows = append(rows, []any{owner, u[owner].reads, u[owner].kept})
	}
	return s.insert("audit_usage (owner, reads, kept)", rows, `ON CONFLICT (owner)
		DO UPDATE SET reads = audit_usage.reads + excluded.reads, kept = audit_usage.kept + excluded.kept`)
}

// trailUsage is the size of the whole trail, and of some users' records.
type trailUsage struct {
	total int64
	of    usages
}

// lockUsage keeps other transactions, also those of other replicas, from changing the owners' records.
func lockUsage(s session, owners []int64) (trailUsage, error) {
	unchanged := usages{}
	for _, owner := range owners {
		unchanged[owner] = usage{}
	}
	if err := unchanged.save(s); err != nil {
		return trailUsage{}, err
	}
	return readUsage(s, owners)
}

func readUsage(s session, owners []int64) (trailUsage, error) {
	type row struct {
		owner int64
		usage
	}
	found := trailUsage{of: usages{}}
	rows, err := listIn(s, func(r *row) []any { return []any{&r.owner, &r.reads, &r.kept, &found.total} },
		`SELECT owner, reads, kept, (SELECT CAST(SUM(reads + kept) AS BIGINT) FROM audit_usage)
		FROM audit_usage WHERE owner IN {list}`, owners)
	for _, r := range rows {
		found.of[r.owner] = r.usage
	}
	return found, err
}

func (d *database) LimitTrail(bytes int64) { d.trailLimit.Store(bytes) }

// checkRoom refuses the users whose kept records fill their share. Their own reads give way, and so do not count.
func (d *database) checkRoom(now trailUsage, users map[int64]string) error {
	limit := d.trailLimit.Load()
	var full []string
	for owner, name := range users {
		if own := now.of[owner]; limit > 0 && own.kept >= Share(limit, now.total-own.reads-own.kept) {
			full = append(full, name)
		}
	}
	if full != nil {
		return &TrailFullError{Users: full}
	}
	return nil
}

// sparingRoom leaves out the large originals of users whose kept records fill a quarter of their share. Running a
// script again is a convenience, which must not use up the room that writes need.
func (d *database) sparingRoom(now trailUsage, batch TrailBatch) TrailBatch {
	const smallOriginal = 256
	limit := d.trailLimit.Load()
	batch.Runs = slices.Clone(batch.Runs)
	for i, run := range batch.Runs {
		if limit <= 0 || len(run.Original) <= smallOriginal {
			continue
		}
		if own := now.of[owner(run.User)]; 4*own.kept >= Share(limit, now.total-own.reads-own.kept) {
			batch.Runs[i].Original = nil
		}
	}
	return batch
}

// keepWithinShares has each user who is above their share pay for what they add with their own oldest reads. They
// lose no more than that, since it may be others who made their share smaller.
func (d *database) keepWithinShares(s session, before trailUsage, change usages, users map[int64]string) error {
	limit, total := d.trailLimit.Load(), before.total
	if limit <= 0 {
		return nil
	}
	for _, added := range change {
		total += added.reads + added.kept
	}
	for owner, name := range users {
		added, reads := change[owner], before.of[owner].reads+change[owner].reads
		due := added.reads + added.kept
		if before.total > limit {
			due += shrinkStep
		}
		excess := min(due, reads-Share(limit, total-reads))
		if excess <= 0 {
			continue
		}
		if err := pushOut(s, owner, excess, change); err != nil {
			return err
		}
		total -= added.reads - change[owner].reads
		d.pushedOut.Do(func() {
			d.log.Warn("a user has filled their share of audit.max_size; their oldest runs that only read are deleted",
				zap.String("user", name))
		})
	}
	return nil
}

// oldRun is what deleting a run needs to know of it.
type oldRun struct {
	id                 string
	owner, size, calls int64
}

// oldestRuns lists the first that the ranges of an index hold.
func oldestRuns(s session, ranges []condition, limit int) ([]oldRun, error) {
	keys, args := merged("audit_runs", ranges, "ASC", limit)
	return list(s, func(r *oldRun) []any { return []any{&r.id, &r.owner, &r.size, &r.calls} },
		"SELECT id, owner, size, call_count FROM audit_runs WHERE id IN ("+keys+") ORDER BY started, id", args...)
}

// pushOut deletes an owner's oldest runs that are not kept, until so many bytes are free or none is left.
func pushOut(s session, owner, bytes int64, change usages) error {
	statuses, err := storedStatuses(s)
	if err != nil {
		return err
	}
	ranges := split([]condition{where("owner = ? AND kept = ?", owner, false)}, "status", statuses)
	for bytes > 0 {
		oldest, err := oldestRuns(s, ranges, int(min(bytes/runOverhead+1, deleteBatch)))
		if err != nil || len(oldest) == 0 {
			return err
		}
		var ids []string
		for _, run := range oldest {
			if bytes > 0 {
				ids, bytes = append(ids, run.id), bytes-run.size
			}
		}
		if err := deleteRuns(s, ids, change); err != nil {
			return err
		}
	}
	return nil
}

func deleteRuns(s session, ids []string, change usages) error {
	if err := execIn(s, "DELETE FROM audit_calls WHERE run IN {list}", ids); err != nil {
		return err
	}
	if err := execIn(s, "DELETE FROM audit_tools WHERE id IN {list}", ids); err != nil {
		return err
	}
	return deleteCounted(s, "DELETE FROM audit_runs WHERE id IN {list} RETURNING owner, size, kept", ids, change)
}

// deleteCounted runs a statement that returns the owner, the size and the kind of each row that it deletes.
func deleteCounted(s session, query string, ids []string, change usages) error {
	deleted, err := listIn(s, func(r *storedRun) []any { return []any{&r.owner, &r.size, &r.kept} }, query, ids)
	for _, row := range deleted {
		change.add(row.owner, row.kept, -row.size)
	}
	return err
}

func (d *database) PruneTrail(ctx context.Context, before time.Time) error {
	expired := where("id <> '' AND started < ?", before)
	for _, step := range []func(session, condition, usages) (int, error){pruneRuns, pruneEvents} {
		for deleted := 1; deleted > 0; {
			err := d.use(ctx, trailWrite, func(s session) (err error) {
				change := usages{}
				if deleted, err = step(s, expired, change); err != nil {
					return err
				}
				return change.save(s)
			})
			if err != nil {
				return err
			}
			if deleted > 0 {
				concurrent.Sleep(ctx, deletePause)
			}
		}
	}
	if err := d.pruneTotals(ctx, before); err != nil {
		return err
	}
	return d.forgetEmptyUsage(ctx)
}

func pruneRuns(s session, expired condition, change usages) (deleted int, _ error) {
	statuses, err := storedStatuses(s)
	if err != nil || len(statuses) == 0 {
		return 0, err
	}
	oldest, err := oldestRuns(s, split([]condition{expired}, "status", statuses), deleteBatch)
	if err != nil {
		return 0, err
	}
	var ids []string
	var calls int64
	for _, run := range oldest {
		if calls < deleteCalls {
			ids, calls, change[run.owner] = append(ids, run.id), calls+run.calls, usage{}
		}
	}
	if err := change.save(s); err != nil { // it only locks
		return 0, err
	}
	return len(ids), deleteRuns(s, ids, change)
}

func pruneEvents(s session, expired condition, change usages) (deleted int, _ error) {
	oldest, err := list(s, func(r *oldRun) []any { return []any{&r.id, &r.owner} },
		"SELECT id, owner FROM audit_events WHERE "+expired.text+" ORDER BY started LIMIT ?",
		append(expired.args, deleteBatch)...)
	if err != nil {
		return 0, err
	}
	var ids []string
	for _, event := range oldest {
		ids, change[event.owner] = append(ids, event.id), usage{}
	}
	if err := change.save(s); err != nil { // it only locks
		return 0, err
	}
	const query = "DELETE FROM audit_events WHERE id IN {list} RETURNING owner, size, TRUE"
	return len(ids), deleteCounted(s, query, ids, change)
}

// forgetEmptyUsage deletes one row at a time, and so cannot deadlock with a writer.
func (d *database) forgetEmptyUsage(ctx context.Context) error {
	const empty = "reads = 0 AND kept = 0"
	return d.deleteAll(ctx, 1,
		"DELETE FROM audit_usage WHERE "+empty+" AND owner = (SELECT MIN(owner) FROM audit_usage WHERE "+empty+")")
}
