package web

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestProbe(t *testing.T) {
	server := httptest.NewServer(nil)
	address := ParseURL(server.URL)
	var prober Prober
	if err := prober.Probe(address, false); err != nil {
		t.Errorf("a live server: %v", err)
	}
	server.Close()
	if err := new(Prober).Probe(address, false); err == nil || strings.Contains(err.Error(), address.Host) {
		t.Errorf("a dead server: got %v, want an error without its address", err)
	}
	if err := new(Prober).Probe(address, true); err != nil {
		t.Errorf("a private address was dialled: %v", err)
	}
}
