package target

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Naming turns a source table's name into the one that is wanted in the target. In both
// patterns, {schema} and {table} stand for the source's. An empty pattern keeps that part.
type Naming struct {
	Schema, Table string
}

// Of returns the name that is wanted for a source table.
func (n Naming) Of(schema, table string) Name {
	fill := strings.NewReplacer("{schema}", schema, "{table}", table)
	name := Name{Schema: schema, Table: table}
	if n.Schema != "" {
		name.Schema = fill.Replace(n.Schema)
	}
	if n.Table != "" {
		name.Table = fill.Replace(n.Table)
	}
	return name
}

// Namespace says which names a store can give its tables.
type Namespace interface {
	TakesSchema(schema string) bool
	// TakesTable is asked only of a name whose schema the store takes.
	TakesTable(name Name) bool
	// Identity returns the same text for names that the store may confuse.
	Identity(name Name) string
}

// stemBytes leaves room for the rest of a substitute within PostgreSQL's 63 bytes.
const stemBytes = 43

var (
	reservedStart = regexp.MustCompile(`^(?i)(pg|sqlite)(_|$)`)
	// substituteEnd matches the suffix of a substitute. A source's name with such a
	// suffix is substituted too, so that it cannot clash with one.
	substituteEnd = regexp.MustCompile(`(?i)_ct[0-9a-f]{16} *$`)
)

// Substitute returns a replacement for the name of a schema or column that a store
// cannot take, or would confuse with another. Every store takes the replacement.
func Substitute(name string) string { return substitute(name, name) }

func substitute(name, hashed string) string {
	stem := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, name)
	stem = strings.ToValidUTF8(stem[:min(len(stem), stemBytes)], "")
	if reservedStart.MatchString(stem) {
		stem = "_" + stem
	}
	digest := sha256.Sum256([]byte(hashed))
	return fmt.Sprintf("%s_ct%x", stem, digest[:8])
}

// ColumnOf returns a source's column with the name and the type that a target is given.
// A name that clashes with a column which the mode adds is substituted.
func ColumnOf(connector string, column source.Column, mode Mode) source.Column {
	clashes := func(added source.Column) bool { return strings.EqualFold(added.Name, column.Name) }
	if substituteEnd.MatchString(column.Name) || slices.ContainsFunc(mode.Added(), clashes) {
		column.Name = Substitute(column.Name)
	}
	return AsSQLServer(connector, column)
}

// candidate is a table and the two names that it may have.
type candidate struct {
	id                string
	plain, substitute Name
}

// Place returns the name in a store of each table, by its ID. It must be given
// all of the pipeline's tables, so that no name depends on which are replayed.
// A table that was renamed keeps its first name.
func (n Naming) Place(ctx context.Context, store Target, tables []offsets.Table) (map[string]Name, error) {
	names := make(map[string]Name, len(tables))
	alike := map[string][]candidate{}
	for i := range tables {
		wanted := n.Of(tables[i].FirstParts())
		c := candidate{id: tables[i].ID(), plain: wanted}
		if !store.TakesSchema(wanted.Schema) || substituteEnd.MatchString(wanted.Schema) {
			c.plain.Schema = Substitute(wanted.Schema)
		}
		c.substitute = Name{Schema: c.plain.Schema, Table: substitute(wanted.Table, wanted.String())}
		if !store.TakesTable(c.plain) || substituteEnd.MatchString(wanted.Table) {
			names[c.id] = c.substitute
			continue
		}
		identity := store.Identity(c.plain)
		names[c.id] = c.plain
		alike[identity] = append(alike[identity], c)
	}
	for _, clashing := range alike {
		// A pattern without {table} gives all tables the same name. That is meant for
		// replaying one of them, which must get that name.
		if !slices.ContainsFunc(clashing, func(c candidate) bool { return c.plain != clashing[0].plain }) {
			continue
		}
		for _, c := range clashing {
			keeps, err := c.keepsPlain(ctx, store, clashing)
			if err != nil {
				return nil, err
			}
			if !keeps {
				names[c.id] = c.substitute
			}
		}
	}
	return names, nil
}

// keepsPlain reports whether the table was replayed under its plain name before another
// table's name clashed with it. Progress that names no clashing table's topic counts as
// this table's, whose topic may have changed since.
func (c candidate) keepsPlain(ctx context.Context, store Target, clashing []candidate) (bool, error) {
	stored, err := store.Progress(ctx, []Name{c.plain, c.substitute})
	if err != nil {
		return false, err
	}
	plain, substitute := stored[0], stored[1]
	ofAnother := slices.ContainsFunc(clashing, func(other candidate) bool { return other.id != c.id && other.id == plain.Topic })
	return plain.Batch > 0 && !ofAnother && substitute.Batch == 0, nil
}
