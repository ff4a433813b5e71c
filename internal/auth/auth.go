// Package auth finds out who sent a request.
package auth
