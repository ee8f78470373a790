package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// rowFilter passes on only some of a scan's rows.
type rowFilter func(emit func(store.Row) error) func(store.Row) error

// rowFilter returns nil for a table without an enabled filter predicate.
func (b *binder) rowFilter(c *store.Catalog, t *store.Table) (rowFilter, error) {
	policy, predicate := c.FilterOn(t.ID)
	if policy == nil || !policy.Enabled || b.inPredicate() {
		return nil, nil
	}
	f := c.Functions[slices.IndexFunc(c.Functions, func(f store.Function) bool { return f.ID == predicate.Function })]
	current := rowSource(t)
	visible, err := b.over(current).returnsRow(f.Definition, predicate.Args)
	return func(emit func(store.Row) error) func(store.Row) error {
		return func(row store.Row) error {
			current.row = row
			if truth, err := visible(); truth != yes || err != nil {
				return err
			}
			return emit(row)
		}
	}, err
}

// inPredicate reports whether a predicate function is being compiled. It reads tables whole, whoever asks.
func (b *binder) inPredicate() bool { return b.arguments != nil }

// returnsRow compiles a call of a predicate function.
func (b *binder) returnsRow(f *tsql.DefineFunction, args []tsql.Expr) (condition, error) {
	if len(args) != len(f.Params) {
		return nil, sqltype.Errorf(313, "The number of arguments does not fit the function %s.", f.Name)
	}
	body := &binder{batch: b.batch, collation: b.collation, writing: b.writing, seen: b.seen, scope: b.scope, arguments: map[string]expr{}}
	for i, param := range f.Params {
		declared, err := b.declaredType(param.Type)
		if err != nil {
			return nil, err
		}
		x, err := b.exprAs(args[i], declared.Base)
		if err != nil {
			return nil, err
		}
		body.arguments[strings.ToLower(param.Name)] = expr{typ: declared.Base, eval: x.eval}
	}
	return body.exists(f.Body)
}

// FilterRows gives a table a policy whose predicate is a condition on its columns, in place of any that it gave before.
func (s *Session) FilterRows(ctx context.Context, table, predicate string) error {
	parsed, err := tsql.Parse("SELECT 1 WHERE " + predicate)
	if err != nil {
		return err
	}
	name, _ := tsql.ParseObjectName(table)
	b := &batch{session: s, ctx: ctx}
	return b.alter(name, 33268, func(a *alteration) error {
		c, err := a.writing.EditCatalog()
		if err != nil {
			return err
		}
		t, now := a.table, a.writing.Now()
		f := store.Function{Object: a.visit.db.NewObject(t.SchemaID, madeUpName("FN", t)), Definition: &tsql.DefineFunction{Body: parsed.Statements[0].(*tsql.Query)}}
		c.Functions = append(c.Functions, f)
		removeFilter(c, t)
		c.Policies = append(c.Policies, store.Policy{
			Object: a.visit.db.NewObject(t.SchemaID, madeUpName("SP", t)), Enabled: true, Created: now, Modified: now,
			Predicates: []store.Predicate{{Table: t.ID, Function: f.ID}},
		})
		_, err = a.rowFilter(c, t)
		return err
	})
}

func removeFilter(c *store.Catalog, t *store.Table) {
	if p, _ := c.FilterOn(t.ID); p != nil {
		p.Predicates = slices.DeleteFunc(slices.Clone(p.Predicates), func(old store.Predicate) bool { return old.Table == t.ID })
	}
}
