package db2

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ctcast/ctcast/source"
)

// capture is a registration together with the definitions of its two tables.
type capture struct {
	source.Capture
	registration
	origin *table
	// changeTable is nil if it does not exist.
	changeTable *table
	// before maps a column's name to that of its before-image.
	before map[string]string
	// moves is left by a page that ends inside a commit, for the next.
	moves atomic.Pointer[moves]
}

func (c *capture) asTable() source.Table {
	return source.Table{ID: c.origin.schema + " " + c.origin.created, Schema: c.origin.schema, Name: c.origin.name, Captures: []source.Capture{c.Capture}}
}

func (s *Source) newCapture(r registration, origin, changeTable *table) *capture {
	c := &capture{registration: r, origin: origin, changeTable: changeTable, before: map[string]string{}}
	c.ID, c.Name = r.changes.String(), r.changes.String()
	if changeTable == nil {
		c.Fault = source.Errorf(source.ErrUnreadable, "its CD table %s does not exist; delete its row in IBMSNAP_REGISTER and run the script from `ctcast setup-sql`", r.changes)
		return c
	}
	c.ID += " " + changeTable.created
	c.matchColumns()
	exempt := s.exempts(origin.tableName)
	if !exempt {
		c.guardMasked()
	}
	c.chooseKeys()
	c.warn()
	c.RecaptureSQL = func(added []string) string { return s.addColumnsSQL(c, added) }
	c.Version = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, r.definition, c.Columns, c.Keys, c.before)))
	switch {
	case !origin.logged():
		c.Fault = source.Errorf(source.ErrMissed, "its changes were not logged for Capture; if logging is still off, run %s", s.dataCaptureSQL(c))
	case r.state == stopped:
		c.Fault = source.Errorf(source.ErrMissed, "%s", r.remedy())
	case !exempt && (origin.filtered || changeTable.filtered):
		c.Fault = source.Errorf(source.ErrUnreadable, "access control may hide rows of it or of its CD table from this login; %s", exemptRemedy)
	}
	return c
}

const exemptRemedy = "once the rules hide nothing from the login, say so with --db2-exempt"

// exempts reports whether the user has said that a table's masks and permissions hide
// nothing from the login. Those are conditions in SQL, so the catalog cannot tell whom
// they apply to.
func (s *Source) exempts(name tableName) bool {
	chosen, _ := match(s.exempt, []tableName{name})
	return len(chosen) > 0
}

// guardMasked keeps loads from publishing masked values, and changes from showing
// what a mask hides, as the table's masks do not apply to its CD table.
func (c *capture) guardMasked() {
	masked := slices.Concat(c.origin.masked, c.changeTable.masked)
	for _, column := range c.Columns {
		if slices.Contains(masked, column.Name) || slices.Contains(c.changeTable.masked, c.before[column.Name]) {
			c.guard(column.Name, "has a mask ("+exemptRemedy+")")
		}
	}
}

// matchColumns sorts the CD table's columns into values and before-images. A
// name that the table itself has is a value, like XRAY beside RAY.
func (c *capture) matchColumns() {
	for _, own := range c.origin.columns {
		stored, captured := c.changeTable.column(own.name)
		switch {
		case own.isLarge() || !captured && !own.capturable():
			c.Uncaptured = append(c.Uncaptured, own.name)
			c.Warnings = append(c.Warnings, fmt.Sprintf("column %q is not published, as values of type %s cannot be read from a CD table", own.name, own.typeName))
		case !captured:
			c.Added, c.Uncaptured = append(c.Added, own.name), append(c.Uncaptured, own.name)
		default:
			c.Columns = append(c.Columns, own.describe())
			c.checkTwin(own, stored)
		}
	}
	for _, stored := range c.changeTable.columns {
		plain, prefixed := strings.CutPrefix(stored.name, c.prefix)
		value, hasValue := c.changeTable.column(plain)
		_, own := c.origin.column(stored.name)
		switch {
		case own || strings.HasPrefix(stored.name, "IBMSNAP_"):
		case c.prefix != "" && prefixed && hasValue:
			if !c.splitsUpdates && value.fitsIn(stored) {
				c.before[plain] = stored.name
			}
		default:
			dropped := stored.describe()
			dropped.Nullable = true
			c.Columns, c.Dropped = append(c.Columns, dropped), append(c.Dropped, stored.name)
		}
	}
}

func (c *capture) checkTwin(own, twin column) {
	switch {
	case !own.fitsIn(twin):
		c.guard(own.name, fmt.Sprintf("is %s, but %s in its CD table; wait for Capture to alter that, or alter it yourself", own.spelled(), twin.spelled()))
	case c.origin.logged() && !c.origin.logs(own):
		c.guard(own.name, "is a "+own.typeName+", which is logged only with DATA CAPTURE CHANGES INCLUDE LONGVAR COLUMNS (run the script from `ctcast setup-sql`)")
	}
}

func (c *capture) guard(column, why string) {
	if c.Guarded == nil {
		c.Guarded = map[string]string{}
	}
	c.Guarded[column] = why
}

// showsOldValues reports whether a change to these columns can be seen.
func (c *capture) showsOldValues(columns []string) bool {
	return c.splitsUpdates || !slices.ContainsFunc(columns, func(name string) bool { return c.before[name] == "" })
}

func (c *capture) chooseKeys() {
	var primary []string
	for _, x := range c.origin.indexes {
		key, captured := source.Key{Columns: x.columns}, x.rule != "D"
		for _, name := range x.columns {
			i := slices.IndexFunc(c.Columns, func(column source.Column) bool { return column.Name == name })
			captured = captured && i >= 0
			key.Nullable = key.Nullable || captured && c.Columns[i].Nullable
		}
		key.Ordered, key.Foremost = !key.Nullable, x.rule == "P"
		if key.Foremost {
			primary = x.columns
		}
		if captured {
			c.Keys = append(c.Keys, key)
		} else if key.Foremost {
			c.KeyFault = fmt.Sprintf("its CD table lacks part of its primary key %q", primary)
		}
	}
	rank := func(key source.Key) int {
		switch {
		case key.Foremost:
			return 0
		case key.Nullable:
			return 2
		}
		return 1
	}
	slices.SortStableFunc(c.Keys, func(a, b source.Key) int { return cmp.Compare(rank(a), rank(b)) })
	if len(c.Keys) > 0 && !c.showsOldValues(c.Keys[0].Columns) {
		c.KeyFault = fmt.Sprintf("its CD table has no before-images of key %q, so a change to that key would leave the old row behind; "+
			"set CHG_UPD_TO_DEL_INS to 'Y' in its registration or, if the key never changes, say so by setting `key` to it", c.Keys[0].Columns)
	}
	// Before-images are published if they cover one of the keys, and must then cover every key.
	if seen := slices.DeleteFunc(slices.Clone(c.Keys), func(key source.Key) bool { return !c.showsOldValues(key.Columns) }); len(seen) > 0 {
		c.Keys = seen
	} else if len(c.Keys) > 0 {
		clear(c.before)
	}
}

func (c *capture) warn() {
	add := func(warning string) { c.Warnings = append(c.Warnings, warning) }
	if c.state != active {
		add("nothing is captured: " + c.remedy())
	}
	if !c.splitsUpdates && len(c.before) == 0 {
		add("its updates have no before-images, so a change to its key cannot be seen")
	}
}
