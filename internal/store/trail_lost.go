package store

import (
	"context"
	"errors"
	"time"
)

// CodeInterrupted is that of a run which ended with its process.
const CodeInterrupted = "interrupted"

// lostRun is a run that the trail shows as running, with what its stored state says instead.
type lostRun struct {
	id, user    string
	revision    int64
	kind, state string
	code        string
}

func (r lostRun) ending() (status, code string) {
	switch {
	case r.state == string(Finished) && r.code == "":
		return "ok", ""
	case r.state == string(Finished):
		return "error", r.code
	case r.kind == string(Paused):
		return StatusPaused, ""
	}
	return "error", CodeInterrupted
}

func (d *database) EndLostRuns(ctx context.Context, silence time.Duration) error {
	var lost []lostRun
	err := d.use(ctx, trailRead, func(s session) (err error) {
		// The revision of a record that is not final is the time at which it was made.
		lost, err = list(s, func(r *lostRun) []any {
			return []any{&r.id, &r.user, &r.revision, &r.kind, &r.state, &r.code}
		}, `SELECT a.id, a.user_name, a.revision, COALESCE(r.kind, ''), COALESCE(r.state, ''), COALESCE(r.code, '')
			FROM audit_runs a LEFT JOIN paused_runs r ON r.id = a.id AND r.expires > {now}
			WHERE a.id <> '' AND a.status = 'running' AND a.revision < {now} - ?
			AND (r.id IS NULL OR r.kind <> 'background' OR r.state = 'finished')
			AND NOT EXISTS (SELECT 1 FROM live_runs l WHERE l.id = a.id AND l.expires > {now})
			ORDER BY a.id LIMIT 1000`, silence)
		return err
	})
	for _, run := range lost {
		if err == nil {
			err = d.use(ctx, trailWrite, func(s session) error { return endLostRun(s, run) })
		}
	}
	return err
}

// endLostRun keeps the revision, so that a process which was only cut off can still record the truth.
func endLostRun(s session, run lostRun) error {
	if _, err := lockUsage(s, []int64{owner(run.user)}); err != nil {
		return err
	}
	var row RunRow
	status, code := run.ending()
	err := s.one(row.fields(), "UPDATE audit_runs SET status = ?, code = ? "+
		"WHERE id = ? AND revision = ? AND status = 'running' RETURNING "+runColumns,
		status, code, run.id, run.revision)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var calls []CallRow
	if code == CodeInterrupted {
		calls, err = list(s, (*CallRow).countedFields, "UPDATE audit_calls SET status = ?, code = ? "+
			"WHERE run = ? AND status = ? RETURNING "+countedColumns, statusUnknown, statusUnknown, run.id, StatusSent)
	}
	if err != nil {
		return err
	}
	if err := s.exec("UPDATE audit_tools SET status = ? WHERE id = ?", status, run.id); err != nil {
		return err
	}
	counted := totals{}
	counted.countRun(1, owner(run.user), &row)
	for i := range calls {
		counted.countCall(1, owner(run.user), &calls[i])
	}
	return counted.save(s)
}
