//go:build !unix

package postgres

import "os/exec"

func leaveRoot([]string, ...*exec.Cmd) error { return nil }
