package engine

import (
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
)

// prepared is a statement with its list of parameters, as sp_executesql takes them.
type prepared struct{ statement, params argument }

// dynamicProcedure finds a procedure that takes any arguments, for a statement of the caller's.
func (b *batch) dynamicProcedure(name string) func(*store.Database, []argument) error {
	switch strings.ToLower(name) {
	case "sp_executesql":
		return b.executeSQL
	case "sp_prepare":
		return func(_ *store.Database, args []argument) error { return b.session.prepare(args) }
	case "sp_execute":
		return b.executePrepared
	case "sp_prepexec":
		return func(db *store.Database, args []argument) error {
			if err := b.session.prepare(args); err != nil {
				return err
			}
			return b.runPrepared(db, args[0], args[3:])
		}
	case "sp_unprepare":
		return func(_ *store.Database, args []argument) error { return b.session.unprepare(args) }
	}
	return nil
}

func missingHandle() error {
	return sqltype.Errorf(214, "Procedure expects parameter '@handle' of type 'int'.")
}

func unknownHandle(handle argument) error {
	return sqltype.Errorf(8179, "Could not find prepared statement with handle %d.", handle.Value.Int())
}

// prepare takes a handle, a list of parameters and a statement. It releases the handle and sets it anew.
func (s *Session) prepare(args []argument) error {
	if len(args) < 3 || !args[0].Output || args[0].Type.Kind != sqltype.Int {
		return missingHandle()
	}
	if _, err := s.engine.parsed.parse(args[2].Type.Text(args[2].Value)); err != nil {
		return err
	}
	delete(s.prepared, args[0].Value.Int())
	s.lastHandle++
	s.prepared[s.lastHandle], args[0].Value = prepared{statement: args[2], params: args[1]}, number(s.lastHandle)
	return nil
}

func (s *Session) unprepare(args []argument) error {
	if len(args) != 1 {
		return missingHandle()
	}
	if _, found := s.prepared[args[0].Value.Int()]; !found {
		return unknownHandle(args[0])
	}
	delete(s.prepared, args[0].Value.Int())
	return nil
}

// Prepared returns the statement that has a handle and its list of parameters, or "".
func (s *Session) Prepared(handle sqltype.Value) (statement, params string) {
	p := s.prepared[handle.Int()]
	return p.statement.Type.Text(p.statement.Value), p.params.Type.Text(p.params.Value)
}

func (b *batch) executePrepared(db *store.Database, args []argument) error {
	if len(args) == 0 {
		return missingHandle()
	}
	return b.runPrepared(db, args[0], args[1:])
}

func (b *batch) runPrepared(db *store.Database, handle argument, args []argument) error {
	p, found := b.session.prepared[handle.Value.Int()]
	if !found {
		return unknownHandle(handle)
	}
	all := slices.Concat([]argument{p.statement, p.params}, args)
	defer func() { copy(args, all[2:]) }()
	return b.executeSQL(db, all)
}
