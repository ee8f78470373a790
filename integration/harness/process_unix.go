//go:build !windows

package harness

import "syscall"

const programSuffix = ""

func (*Process) needSignals() {}

// Freeze suspends the process, as a long pause of its machine would.
func (p *Process) Freeze() {
	p.env.t.Helper()
	p.Signal(syscall.SIGSTOP)
}

// Thaw lets a frozen process go on.
func (p *Process) Thaw() {
	p.env.t.Helper()
	p.Signal(syscall.SIGCONT)
}
