package httpapi

import (
	"net/http"
	"time"
)

const writeTimeout = 2 * time.Minute

// dropStalledReaders frees an answer that its client does not take. The server's own deadline for
// writing would also end long runs and quiet streams.
func dropStalledReaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		timed := timedWriter{w, http.NewResponseController(w)}
		next.ServeHTTP(timed, r)
		timed.arm() // for what is still buffered
	})
}

type timedWriter struct {
	http.ResponseWriter
	connection *http.ResponseController
}

// Both fail only for a connection that has ended.
func (w timedWriter) arm()    { _ = w.connection.SetWriteDeadline(time.Now().Add(writeTimeout)) }
func (w timedWriter) disarm() { _ = w.connection.SetWriteDeadline(time.Time{}) }

func (w timedWriter) Write(p []byte) (int, error) {
	w.arm()
	defer w.disarm()
	return w.ResponseWriter.Write(p)
}

func (w timedWriter) Flush() {
	w.arm()
	defer w.disarm()
	_ = w.connection.Flush() // the next write fails too
}

func (w timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
