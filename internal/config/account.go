package config

// Account says whose credential a backend is called with.
type Account struct {
	PerUser bool
}

var accountKeys = []string{"per_user", "user_credentials"}

// readAccount runs after the transport's own keys have been read.
func (e *entry) readAccount() {
	for _, key := range accountKeys {
		if n := e.node.get(key); !n.blank() {
			e.refuse(n, "%q is unsupported by this version", key)
		}
	}
}
