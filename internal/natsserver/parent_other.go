//go:build !linux

package natsserver

import "syscall"

func endWithParent() *syscall.SysProcAttr { return nil }
