package crowd

// Permits limit how many pipelines do something at once. The nil Permits sets no limit.
type Permits chan struct{}

// Permit is one pipeline's claim on some Permits. Only one goroutine may use it.
type Permit struct {
	Of Permits
	// Refused, if set, is called when the pipeline begins to wait.
	Refused       func()
	held, awaited bool
}

// TryTake reports whether the pipeline has a permit, which it then keeps until Return.
func (p *Permit) TryTake() bool {
	if p.Of == nil || p.held {
		return true
	}
	select {
	case p.Of <- struct{}{}:
		p.held = true
	default:
		if !p.awaited && p.Refused != nil {
			p.Refused()
		}
	}
	p.awaited = !p.held
	return p.held
}

// Awaited reports whether the last TryTake failed, and the permit is still wanted.
func (p *Permit) Awaited() bool { return p.awaited }

// Return gives up the permit, or the wait for it.
func (p *Permit) Return() {
	p.awaited = false
	if p.held {
		<-p.Of
		p.held = false
	}
}
