package audit

// Log writes and reads the trail.
type Log struct{}
