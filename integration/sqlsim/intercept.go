package sqlsim

import (
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// Statement is a client's request, as an Intercept hook sees it.
type Statement struct {
	Login, Database string
	// Text is the T-SQL of a batch, of a call to sp_executesql, of a prepared statement or
	// of a transaction request, or else the name of the procedure called.
	Text string
	// Parameters declares those of a call to sp_executesql, or of a prepared statement.
	Parameters string
	Session    int
}

// Error is a SQL Server error with which an Intercept hook fails a request.
type Error struct {
	Number  int
	Message string
}

// Error implements the error interface.
func (e *Error) Error() string { return fmt.Sprintf("Msg %d: %s", e.Number, e.Message) }

// Intercept sets a hook that runs before each client request, or each call of one; nil clears it.
// No lock is held, so the hook may block or run SQL on another connection,
// and several connections may be in it at once. If it returns an error, the
// request fails with it: with its number if it is an *Error, else with 50000.
func (s *Server) Intercept(hook func(Statement) error) { s.hook.Store(&hook) }

func (s *Server) intercept(statement Statement) error {
	s.plans.note(statement)
	hook := s.hook.Load()
	if hook == nil || *hook == nil {
		return nil
	}
	err := (*hook)(statement)
	if injected, ok := errors.AsType[*Error](err); ok {
		return sqltype.Errorf(injected.Number, "%s", injected.Message)
	}
	return err
}
