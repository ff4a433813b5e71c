package httpapi

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

// applyPrefer honours RFC 7240's respond-async, with its wait in seconds.
func applyPrefer(r *http.Request, request *run.Request) {
	var async bool
	var seconds uint64
	for preference := range strings.SplitSeq(strings.Join(r.Header.Values("Prefer"), ","), ",") {
		preference, _, _ = strings.Cut(preference, ";")
		name, value, _ := strings.Cut(preference, "=")
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "respond-async":
			async = true
		case "wait":
			// The standard has a server ignore what it cannot read. A larger number becomes the largest.
			seconds, _ = strconv.ParseUint(strings.Trim(value, "\" \t"), 10, 16)
		}
	}
	if async {
		request.Async = true
		request.Detach, request.MaxWait = seconds == 0, time.Duration(seconds)*time.Second
	}
}
