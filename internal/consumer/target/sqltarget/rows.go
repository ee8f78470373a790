package sqltarget

import (
	"strings"

	"github.com/ctcast/ctcast/source"
)

// Action is what a Write does with its rows.
type Action uint8

const (
	// Insert appends every row.
	Insert Action = iota
	// Upsert updates the stored row that each matches, or else inserts it.
	Upsert
	// Update is Upsert without the insert.
	Update
	// Delete removes the stored row that each matches. Columns are all keys.
	Delete
)

// Rows is the work of one Write. Unless they are inserted, no two of the rows
// match the same stored one.
type Rows struct {
	Action Action
	// Table is quoted and qualified.
	Table string
	// Columns are the ones to write; any other keeps its value or gets its
	// default. The first Keys of them find the stored row.
	Columns []Column
	Keys    int
	// Null are the columns that must be NULL in the stored row. Those of a key
	// are among Columns too, after the first Keys. Without any, the first Keys
	// of an Upsert's Columns are exactly one of Shape.Keys.
	Null []Column
	// Values has at least one row, with a value or NULL for each of Columns, in
	// the form of its Type.
	Values []source.Row
}

// Match returns the condition that the stored row called alias is the one meant.
// The function gives the expression for the value of Columns[i].
func (r *Rows) Match(values Values, alias string, value func(i int) string) string {
	terms := make([]string, 0, r.Keys+len(r.Null))
	for i, column := range r.Columns[:r.Keys] {
		terms = append(terms, values.Equal(column.Type, alias+"."+column.Quoted, value(i)))
	}
	for _, column := range r.Null {
		terms = append(terms, alias+"."+column.Quoted+" IS NULL")
	}
	return strings.Join(terms, " AND ")
}

// Name returns the quoted name of Columns[i].
func (r *Rows) Name(i int) string { return r.Columns[i].Quoted }

// List joins with commas the text for each of Columns, from an index on.
func (r *Rows) List(from int, text func(i int) string) string {
	return list(from, len(r.Columns), text)
}

// Assignments returns "column = value, ..." for the columns after the keys.
func (r *Rows) Assignments(value func(i int) string) string {
	return r.List(r.Keys, func(i int) string { return r.Name(i) + " = " + value(i) })
}

func list(from, to int, text func(i int) string) string {
	texts := make([]string, 0, to-from)
	for i := from; i < to; i++ {
		texts = append(texts, text(i))
	}
	return strings.Join(texts, ", ")
}

// OnConflict returns the clause that makes an INSERT an Upsert in PostgreSQL and
// SQLite, provided that Null is empty.
func (r *Rows) OnConflict() string {
	clause := "ON CONFLICT (" + list(0, r.Keys, r.Name) + ") DO "
	if r.Keys == len(r.Columns) {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + r.Assignments(func(i int) string { return "excluded." + r.Name(i) })
}
