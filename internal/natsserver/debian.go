//go:build oldnats

package natsserver

// program is Debian's server, version 2.9, the oldest that natsexec supports.
func program() (string, error) { return "/usr/sbin/nats-server", nil }
