package torture_test

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// trap runs before one of ctcast's statements, and may fail it.
type trap struct {
	wants  func(text string) bool
	spring func() error
	over   atomic.Bool
}

func (p *pipeline) springTraps(statement sqlsim.Statement) error {
	if statement.Login != login {
		return nil
	}
	for key := range p.traps.Range {
		if t := key.(*trap); t.wants(statement.Text) {
			if _, first := p.traps.LoadAndDelete(t); first {
				defer t.over.Store(true)
				return t.spring()
			}
		}
	}
	return nil
}

// ambush returns once spring has run before a wanted statement of the victim.
func (f *fault) ambush(wants func(text string) bool, spring func() error) {
	t := &trap{wants: wants, spring: spring}
	f.victim.traps.Store(t, nil)
	f.await("ctcast to send the statement", t.over.Load)
}

func deadlock(f *fault) {
	f.failReads(0, &sqlsim.Error{Number: 1205, Message: "Chosen as the deadlock victim."})
}

func lockTimeout(f *fault) {
	f.failReads(f.between(0, 300*time.Millisecond), &sqlsim.Error{Number: 1222, Message: "Lock request time out period exceeded."})
}

// failReads fails a few reads, of change rows or of anything.
func (f *fault) failReads(after time.Duration, err error) {
	part := []string{"FROM", changeRows}[f.random.IntN(2)]
	f.strike()
	for range 1 + f.random.IntN(3) {
		f.ambush(func(text string) bool { return strings.Contains(text, part) }, func() error {
			time.Sleep(after)
			return err
		})
	}
}

// changeRows is in the statements that fetch a change table's rows.
const changeRows = "__$update_mask"
