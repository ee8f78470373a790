package sqlsim

import (
	"context"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tds"
)

// session hands a connection's requests to the engine.
type session struct {
	*engine.Session
	server *Server
	// meter may be nil.
	meter *Meter
}

func (s session) intercept(text, parameters string) error {
	statement := Statement{Login: s.Login(), Database: s.Database(), Text: text, Parameters: parameters, Session: s.ID()}
	if s.meter != nil {
		s.meter.plans.note(statement)
	}
	return s.server.intercept(statement)
}

func (s session) Batch(ctx context.Context, text string, w *tds.Response) error {
	if err := s.intercept(text, ""); err != nil {
		return err
	}
	return s.Session.Batch(ctx, text, output{w, s.Session})
}

func (s session) Call(ctx context.Context, procedure string, params []tds.Param, w *tds.Response) error {
	if err := s.intercept(s.statementOf(procedure, params)); err != nil {
		return err
	}
	arguments := make([]engine.Argument, len(params))
	for i, p := range params {
		arguments[i] = engine.Argument(p)
	}
	err := s.Session.Call(ctx, procedure, arguments, output{w, s.Session})
	for i, a := range arguments {
		params[i] = tds.Param(a)
	}
	return err
}

// statementOf returns the statement that a call runs, or else the procedure's name.
func (s session) statementOf(procedure string, params []tds.Param) (text, declarations string) {
	textAt := func(i int) string {
		if i >= len(params) {
			return ""
		}
		return params[i].Type.Text(params[i].Value)
	}
	switch name := strings.ToLower(procedure); {
	case name == "sp_executesql" && len(params) > 0:
		return textAt(0), textAt(1)
	case name == "sp_prepexec" && len(params) > 2:
		return textAt(2), textAt(1)
	case name == "sp_execute" && len(params) > 0:
		return s.Prepared(params[0].Value)
	}
	return procedure, ""
}

func (s session) Load(ctx context.Context, bulk tds.Bulk, w *tds.Response) error {
	if bulk.Err != nil {
		s.AbandonLoad()
		return bulk.Err
	}
	return s.Session.Load(ctx, bulk.Types, bulk.Rows, output{w, s.Session})
}

func (s session) Transact(ctx context.Context, request tds.Transaction, w *tds.Response) error {
	levels := []string{1: "READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE", "SNAPSHOT"}
	switch {
	case request.Op == tds.Commit:
		return s.Batch(ctx, "COMMIT TRANSACTION", w)
	case request.Op == tds.Rollback:
		return s.Batch(ctx, "ROLLBACK TRANSACTION", w)
	case request.Isolation == 0:
		return s.Batch(ctx, "BEGIN TRANSACTION", w)
	case request.Isolation >= len(levels):
		return sqltype.Unsupported("isolation level %d", request.Isolation)
	}
	return s.Batch(ctx, "SET TRANSACTION ISOLATION LEVEL "+levels[request.Isolation]+"; BEGIN TRANSACTION", w)
}

// output hands what the engine produces to the connection.
type output struct {
	*tds.Response
	session *engine.Session
}

func (o output) Columns(columns []engine.Column) error {
	described := make([]tds.Column, len(columns))
	for i, c := range columns {
		described[i] = tds.Column(c)
	}
	return o.Response.Columns(described)
}

func (o output) Message(number int32, text string) error {
	return o.Response.Message(int(number), text)
}

func (o output) DatabaseChanged(from, to string) error {
	o.Response.DatabaseChanged(from, to, o.session.Collation())
	return nil
}

func (o output) TransactionChanged(event engine.TransactionEvent) error {
	ops := [...]tds.TransactionOp{engine.Began: tds.Begin, engine.Committed: tds.Commit, engine.RolledBack: tds.Rollback}
	o.Response.TransactionChanged(ops[event])
	return nil
}
