package config

// Page holds the settings of a backend of transport webmcp.
type Page struct{}

var pageKeys = []string{"url"}

func (e *entry) readPage() { e.refuseTransport() }
