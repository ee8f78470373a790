package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

const password = "secret"

// client is a session in the database shop.
type client struct {
	t       testing.TB
	engine  *engine.Engine
	session *engine.Session
}

// result records a request's output, with each row as its values joined by commas.
type result struct {
	columns []engine.Column
	rows    []string
	errors  []*sqltype.Error
	onRow   func()
}

func (r *result) Columns(columns []engine.Column) error {
	r.columns = columns
	return nil
}

func (r *result) Row(values []sqltype.Value) error {
	cells := make([]string, len(values))
	for i, v := range values {
		if cells[i] = "NULL"; !v.IsNull() {
			cells[i] = r.columns[i].Type.Text(v)
		}
	}
	if r.rows = append(r.rows, strings.Join(cells, ",")); r.onRow != nil {
		r.onRow()
	}
	return nil
}

func (r *result) Error(e *sqltype.Error) error {
	r.errors = append(r.errors, e)
	return nil
}

func (*result) Done(int64, bool) error                           { return nil }
func (*result) Message(int32, string) error                      { return nil }
func (*result) DatabaseChanged(_, _ string) error                { return nil }
func (*result) TransactionChanged(engine.TransactionEvent) error { return nil }

func (r *result) String() string { return strings.Join(r.rows, " ") }

// start returns sa's session on a new server, after running the batches.
func start(t testing.TB, batches ...string) *client {
	t.Helper()
	e, err := engine.New(engine.Config{Password: password})
	if err != nil {
		t.Fatal(err)
	}
	c := (&client{t: t, engine: e}).open("sa", "")
	c.exec("CREATE DATABASE shop", "USE shop")
	c.exec(batches...)
	return c
}

func (c *client) open(login, database string) *client {
	c.t.Helper()
	session, err := c.engine.Open(login, password, database)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(session.Close)
	return &client{t: c.t, engine: c.engine, session: session}
}

func (c *client) runInto(r *result, text string) *result {
	if err := c.session.Batch(c.t.Context(), text, r); err != nil {
		c.t.Errorf("%s: %v", text, err)
	}
	return r
}

func (c *client) run(text string) *result { return c.runInto(new(result), text) }

func (c *client) query(text string) string {
	c.t.Helper()
	r := c.run(text)
	if len(r.errors) > 0 {
		c.t.Fatalf("%s: %v", text, r.errors[0])
	}
	return r.String()
}

func (c *client) exec(batches ...string) {
	c.t.Helper()
	for _, text := range batches {
		c.query(text)
	}
}

// expect compares a batch's rows, separated by blanks.
func (c *client) expect(text, want string) {
	c.t.Helper()
	if r := c.run(text); len(r.errors) > 0 || r.String() != want {
		c.t.Errorf("%s\n got %q %v\nwant %q", text, r, r.errors, want)
	}
}

func (c *client) refuse(text string, number int) {
	c.t.Helper()
	r := c.run(text)
	if !slices.ContainsFunc(r.errors, func(e *sqltype.Error) bool { return e.Number == number }) {
		c.t.Errorf("%s\n got %q %v\nwant error %d", text, r, r.errors, number)
	}
}

// expectVisiting also compares the number of rows that the batch looked at.
func (c *client) expectVisiting(text, want string, visits int64) {
	c.t.Helper()
	_, before := c.engine.Stats()
	c.expect(text, want)
	if _, after := c.engine.Stats(); after-before != visits {
		c.t.Errorf("%s\nvisited %d rows, want %d", text, after-before, visits)
	}
}
