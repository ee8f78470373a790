package engine

import (
	"sync/atomic"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// OnSecondary makes a session see its databases as a readable secondary has
// them: they change, but not through it. It counts the writes that it tries.
func (s *Session) OnSecondary(refusedWrites *atomic.Int64) { s.refusedWrites = refusedWrites }

func (s *Session) onSecondary() bool { return s.refusedWrites != nil }

// OnSecondary reports whether the caller is connected to a readable secondary.
func (c Caller) OnSecondary() bool { return c.session.onSecondary() }

func (s *Session) requirePrimary(db *store.Database) error {
	if !s.onSecondary() || db == s.temporary {
		return nil
	}
	s.refusedWrites.Add(1)
	return sqltype.Errorf(3906, "Failed to update database \"%s\" because the database is read-only.", db.Name)
}
