package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	probeTimeout = 3 * time.Second
	// probeLife is how long an outcome stands, however many ask.
	probeLife = 4 * time.Second
)

// Prober finds out whether servers take connections. It sends them nothing. The zero value is ready for use.
type Prober struct {
	// recent holds a func() error for each probeTarget.
	recent sync.Map
}

type probeTarget struct {
	hostPort   string
	publicOnly bool
}

// Probe begins to dial address, unless that was just done. Its result waits for the outcome: why the address takes no
// connection, without naming it. That is nil also behind a proxy, where there is no telling.
func (p *Prober) Probe(address *url.URL, publicOnly bool) (outcome func() error) {
	if UsesProxy(&http.Request{URL: address}) {
		return func() error { return nil }
	}
	target := probeTarget{HostPort(address), publicOnly}
	recent, isKnown := p.recent.LoadOrStore(target, sync.OnceValue(func() error {
		err := target.dial()
		time.AfterFunc(probeLife, func() { p.recent.Delete(target) })
		return err
	}))
	outcome = recent.(func() error)
	if !isKnown {
		go func() { _ = outcome() }()
	}
	return outcome
}

func (t probeTarget) dial() error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if t.publicOnly {
		dial = PublicOnly().DialContext
	}
	conn, err := dial(ctx, "tcp", t.hostPort)
	if err == nil {
		_ = conn.Close()
		return nil
	}
	if errors.Is(err, ErrPrivate) {
		return ErrPrivate
	}
	if _, isLookup := errors.AsType[*net.DNSError](err); isLookup {
		return errors.New("the server's name cannot be resolved")
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("the server takes no connection: %w", err)
}
