package openedge

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/ctcast/ctcast/source"
)

// The levels of a policy that record values: new ones, and old ones too.
const mediumLevel, maximumLevel = 2, 3

// definition is a table with a current policy. It is never changed.
type definition struct {
	table *file
	// changeTable is nil if the policy has no change table, which is a fault.
	changeTable *file
	capture     source.Capture
	// edition changes with the table's schema or policy, even if a change is undone.
	edition string
}

// captureIDFormat has the numbers of the table and its change table, which all
// its policies share.
const captureIDFormat = "%d/%d"

// numbersOf reads a capture's id.
func numbersOf(capture *source.Capture) (table, changes int64) {
	_, _ = fmt.Sscanf(capture.ID, captureIDFormat, &table, &changes) // no table has the number zero
	return table, changes
}

// define builds a table's definition. The given fault, if any, applies to every table that is maskable.
func define(f *file, keyFixed bool, masking error) *definition {
	d := &definition{table: f, changeTable: f.current.changeTable}
	c := &d.capture
	c.ID = fmt.Sprintf(captureIDFormat, f.number, 0)
	c.Name = f.current.name
	c.Start = positionAt(0)
	if d.changeTable != nil {
		c.ID, c.Name = fmt.Sprintf(captureIDFormat, f.number, d.changeTable.number), d.changeTable.name
		d.addColumns()
		d.addKeys()
	}
	c.Fault = d.fault(keyFixed, masking)
	c.Version, d.edition = d.version(), f.edition()
	return d
}

func (d *definition) listing() source.Table {
	return source.Table{ID: strconv.FormatInt(d.table.number, 10), Schema: d.table.owner, Name: d.table.name, Captures: []source.Capture{d.capture}}
}

func (d *definition) fault(keyFixed bool, masking error) error {
	const raise = "activate a new policy of level 3 for the table"
	p := d.table.current
	switch {
	case d.table.multiTenant:
		return source.Errorf(source.ErrUnreadable, "it is a multi-tenant table, whose tenants share a change table and may have the same keys; "+
			"leave it out of --tables")
	case d.table.maskable && masking != nil:
		return masking
	case p.level == 0:
		return source.Errorf(source.ErrUnreadable, "CDC policy %q has level 0, which records no values, so a delete has no key; "+
			"that level cannot be raised, so delete the table's policies (Pro2 may need them) and %s", p.name, raise)
	case p.level < mediumLevel:
		return source.Errorf(source.ErrUnreadable, "CDC policy %q has level 1, which records no values, so a delete has no key; %s", p.name, raise)
	case p.level == mediumLevel && !keyFixed:
		return source.Errorf(source.ErrUnreadable, "CDC policy %q has level 2, which records no old values, so a changed key cannot be published; "+
			"%s, or name it in --openedge-fixed-keys if its key never changes", p.name, raise)
	case len(d.capture.Columns) == 0:
		return source.Errorf(source.ErrUnreadable, "CDC policy %q has no change table or no fields; %s, with a field policy for each field", p.name, raise)
	}
	return nil
}

func (d *definition) addColumns() {
	c, p := &d.capture, d.table.current
	var omitted, lobs []string
	for _, f := range d.table.fields {
		_, captured := p.identifying[f.name]
		switch {
		case captured:
			c.Columns = append(c.Columns, f.column())
			if d.changeTable.field(f.name).name == "" {
				if c.Guarded == nil {
					c.Guarded = map[string]string{}
				}
				c.Guarded[f.name] = fmt.Sprintf("is not in change table %s, perhaps as it was renamed; activate a new policy for the table", d.changeTable)
			}
		case f.isLOB():
			lobs = append(lobs, f.name)
		default:
			omitted = append(omitted, f.name)
		}
	}
	c.Uncaptured = slices.Concat(omitted, lobs)
	if omitted != nil {
		c.Warnings = append(c.Warnings, fmt.Sprintf("fields %q are not in CDC policy %q, and are not published; to add them, activate a new policy", omitted, p.name))
	}
	if lobs != nil {
		c.Warnings = append(c.Warnings, fmt.Sprintf("fields %q are large objects, which OpenEdge does not capture", lobs))
	}
}

// addKeys takes only indexes of identifying fields, as an update may lack any other.
func (d *definition) addKeys() {
	c, p := &d.capture, d.table.current
	for i, x := range d.table.indexes {
		if missing := slices.IndexFunc(x.fields, func(name string) bool { return !p.identifying[name] }); missing >= 0 {
			if i == 0 {
				c.KeyFault = fmt.Sprintf("field %q of its unique index %q is not an identifying field of CDC policy %q, "+
					"so a change may lack it; activate a new policy in which it is one", x.fields[missing], x.name, p.name)
			}
			continue
		}
		key := source.Key{Columns: x.fields, Ordered: true, Scattered: 0 < x.ascending && x.ascending < len(x.fields)}
		for _, name := range x.fields {
			f := d.table.field(name)
			// Few schemas make a key's fields mandatory, so the best index is used even if they may be unknown.
			key.Nullable = key.Nullable || !f.mandatory && i > 0
			key.Ordered = key.Ordered && orders(f.column())
		}
		c.Keys = append(c.Keys, key)
	}
}

// orders reports whether a value that was read can be sent back for comparison.
func orders(c source.Column) bool { return c.Kind != source.Zoned && c.Kind != source.Float64 }

// version covers all that a read relies on.
func (d *definition) version() string {
	c := &d.capture
	text := fmt.Appendln(nil, d.table, d.table.current.id, c.Name, c.Columns, c.Keys, c.KeyFault, c.Warnings, c.Fault)
	if d.changeTable != nil {
		text = fmt.Appendln(text, d.changeTable.fields)
	}
	for _, id := range slices.Sorted(maps.Keys(d.table.policies)) {
		p := d.table.policies[id]
		text = fmt.Appendln(text, id, p.level, p.firstField, p.identifying)
	}
	return fingerprint(text)
}

func (f *file) edition() string {
	text := fmt.Appendln(nil, f.altered, f.current.id, f.maskable)
	for _, x := range f.indexes {
		text = fmt.Appendln(text, x.id)
	}
	return fingerprint(text)
}

func fingerprint(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
