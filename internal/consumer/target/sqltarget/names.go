package sqltarget

import (
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

func (d *database) TakesSchema(schema string) bool {
	_, err := d.dialect.Table(target.Name{Schema: schema, Table: "t"})
	return err == nil
}

func (d *database) TakesTable(name target.Name) bool {
	_, err := d.dialect.Table(name)
	reserved := []string{d.Identity(progressTable().Name), d.Identity(loadLogTable().Name)}
	return err == nil && !slices.Contains(reserved, d.Identity(name))
}

func (d *database) Identity(name target.Name) string {
	if collator, ok := d.dialect.(Collator); ok {
		return collator.Likeness(name.Schema) + "\x00" + collator.Likeness(name.Table)
	}
	quoted, _ := d.dialect.Table(name) // TakesTable reports it
	return d.dialect.Fold(quoted)
}

// likeness returns the same text for columns' names that the database may confuse.
func (d *database) likeness(name string) string {
	if collator, ok := d.dialect.(Collator); ok {
		return collator.Likeness(name)
	}
	return d.dialect.Fold(name)
}

// respell returns the table with each column named as it is or will be stored: by its
// own name, or by a substitute. def is nil if the table does not exist yet.
func (d *database) respell(def *definition, table *target.Table) *target.Table {
	stored := map[string]bool{}
	storedAlike := map[string]bool{}
	alike := map[string]int{}
	if def != nil {
		for _, column := range def.Columns {
			stored[column.Name], storedAlike[d.likeness(column.Name)] = true, true
		}
	}
	for _, column := range table.Columns {
		alike[d.likeness(column.Name)]++
	}
	respelt := *table
	respelt.Columns = slices.Clone(table.Columns)
	for i, column := range table.Columns {
		added := slices.ContainsFunc(table.Mode.Added(), func(c source.Column) bool { return c.Name == column.Name })
		if added || stored[column.Name] {
			continue
		}
		_, unfit := d.dialect.Column(column.Name)
		likeness := d.likeness(column.Name)
		substitute := target.Substitute(column.Name)
		confusable := alike[likeness] > 1 || storedAlike[likeness] && def.column(column.Name) == nil
		if unfit != nil || confusable || stored[substitute] {
			respelt.Columns[i].Name = substitute
		}
	}
	return &respelt
}
