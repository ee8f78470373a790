package harness

const programSuffix = ".exe"

func (p *Process) needSignals() { p.env.t.Skip("needs Unix signals") }

// Freeze skips the test, as Windows cannot suspend a process by signal.
func (p *Process) Freeze() { p.needSignals() }

// Thaw skips the test, as Freeze does.
func (p *Process) Thaw() { p.needSignals() }
