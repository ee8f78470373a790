package engine

import (
	"context"
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// announceBulk runs INSERT BULK, after which the next request must bring the rows.
func (b *batch) announceBulk(s *tsql.InsertBulk) error {
	return b.read(func(bound *binder) error {
		_, _, err := bound.bulkInsertion(s)
		if err == nil {
			b.session.bulk = s
		}
		return err
	})
}

// AbandonLoad forgets an INSERT BULK whose rows could not be read.
func (s *Session) AbandonLoad() { s.bulk = nil }

// Load inserts the rows that INSERT BULK has announced, and reports errors as Batch does.
func (s *Session) Load(ctx context.Context, types []sqltype.Type, rows []store.Row, out Output) error {
	announced := s.bulk
	s.bulk = nil
	return s.request(ctx, out, func(b *batch) error {
		if announced == nil || len(types) != len(announced.Columns) {
			return sqltype.Errorf(4804, "While reading current row from host, a premature end-of-message was encountered--an incoming data stream was interrupted when the server expected to see more data.")
		}
		err := b.change(databaseOf(announced.Table), func(bound *binder, _ *visit) error { return bound.load(announced, types, rows) })
		if err != nil {
			return err
		}
		return b.done(int64(len(rows)))
	})
}

func (b *binder) bulkInsertion(s *tsql.InsertBulk) (*insertion, *visit, error) {
	v, err := b.visit(databaseOf(s.Table))
	if err != nil {
		return nil, nil, err
	}
	in := &insertion{binder: b, table: v.lookup(s.Table), bulk: true}
	if in.table == nil {
		return nil, nil, invalidObject(s.Table)
	}
	if err := in.chooseColumns(&tsql.Insert{Columns: s.Columns}); err != nil {
		return nil, nil, err
	}
	return in, v, v.require("INSERT", in.table)
}

// load leaves CHECK and FOREIGN KEY constraints unchecked, unless it is asked to check them.
func (b *binder) load(s *tsql.InsertBulk, types []sqltype.Type, rows []store.Row) error {
	in, v, err := b.bulkInsertion(s)
	if err != nil {
		return err
	}
	writer, err := b.newRowWriter(v, in.table, "INSERT")
	if err != nil {
		return err
	}
	checked := slices.Contains(s.Options, "CHECK_CONSTRAINTS")
	if !checked {
		writer.checks = nil
	}
	converted, err := in.received(types, rows, slices.Contains(s.Options, "KEEP_NULLS"))
	if err != nil {
		return err
	}
	find, err := in.changesOf(converted, writer)
	if err != nil {
		return err
	}
	changes, err := find()
	switch {
	case err != nil:
		return err
	case checked:
		return b.apply(v, in.table, changes, nil)
	}
	return b.writing.Apply(in.table.ID, changes, nil)
}

// received yields a client's rows in their columns' types. Without keepNulls, NULL means the default.
func (in *insertion) received(types []sqltype.Type, rows []store.Row, keepNulls bool) (rowStream, error) {
	var row store.Row
	values := make([]expr, len(types))
	for i, t := range types {
		c := in.table.Columns[in.given[i]]
		sent, err := expr{typ: t, eval: func() (sqltype.Value, error) { return row[i], nil }}.to(c.Type, sqltype.Assign)
		if err != nil {
			return nil, err
		}
		if values[i] = sent; keepNulls || c.Default == nil {
			continue
		}
		fallback, err := in.valueFor(c, nil)
		if err != nil {
			return nil, err
		}
		values[i].eval = func() (sqltype.Value, error) {
			if row[i].IsNull() {
				return fallback.eval()
			}
			return sent.eval()
		}
	}
	return streamOf(func() ([]store.Row, error) { return rows, nil }).into(&row).project(values), nil
}
