//go:build !windows

package child

import (
	"os"
	"syscall"
)

// Freeze suspends a process, as a long pause of its machine would.
func Freeze(process *os.Process) error { return process.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func Thaw(process *os.Process) error { return process.Signal(syscall.SIGCONT) }
