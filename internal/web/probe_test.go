package web

import (
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestProbe(t *testing.T) {
	server := httptest.NewServer(nil)
	address := ParseURL(server.URL)
	if err := new(Prober).Probe(address, false)(); err != nil {
		t.Errorf("a live server: %v", err)
	}
	if err := new(Prober).Probe(address, true)(); !errors.Is(err, ErrPrivate) {
		t.Errorf("a live server that may not be dialled: got %v, want %v", err, ErrPrivate)
	}
	server.Close()
	if err := new(Prober).Probe(address, false)(); err == nil || strings.Contains(err.Error(), address.Host) {
		t.Errorf("a dead server: got %v, want an error without its address", err)
	}
}
