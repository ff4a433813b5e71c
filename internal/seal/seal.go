// Package seal encrypts what is stored, under keys that can be rotated.
package seal

// Keys seal with the newest key and open with any.
type Keys struct{}
