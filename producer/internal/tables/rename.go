package tables

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// link gives each table its origin, and returns the origins that no table has. It
// follows a table through a rename. Failing that, it takes the table of the same name.
func link(known []*Table, captured []source.Table) (unlinked []*source.Table) {
	byID, byName := map[string]*source.Table{}, map[string]*source.Table{}
	for i := range captured {
		byID[captured[i].ID], byName[captured[i].String()] = &captured[i], &captured[i]
	}
	linked := map[*source.Table]bool{}
	tryLink := func(t *Table, origin *source.Table) bool {
		if t.origin != nil || origin == nil || linked[origin] {
			return false
		}
		t.origin, linked[origin] = origin, true
		return true
	}
	for _, t := range known {
		t.origin = nil
		// In another history the id may have gone to another table.
		if !t.record.Lost && tryLink(t, byID[t.record.SourceID]) && t.origin.Name != "" {
			t.rename(t.origin.String())
		}
	}
	for _, t := range known {
		tryLink(t, byName[t.record.Name])
	}
	// A table is often rebuilt by renaming it away and dropping it later.
	for _, t := range known {
		if tryLink(t, byName[t.record.FirstName]) {
			t.rename(t.record.FirstName)
		}
	}
	for i := range captured {
		if !linked[&captured[i]] {
			unlinked = append(unlinked, &captured[i])
		}
	}
	return unlinked
}

func (t *Table) rename(name string) {
	was := t.record.Name
	if name == was {
		return
	}
	record := t.edit()
	record.Name, record.FirstName = name, cmp.Or(record.FirstName, was)
	if name == record.FirstName {
		record.FirstName, record.FollowsTable = "", false
	}
	t.Announce(slog.LevelInfo, "table was renamed, and keeps its topic", slog.String("was", was), slog.String("topic", record.Topic))
}

// MayHaveNamesake reports whether the table was renamed, and no operator has said that
// its topic stays with it whatever table takes its first name.
func (t *Table) MayHaveNamesake() bool { return t.record.FirstName != "" && !t.record.FollowsTable }

// Namesake returns the other captured table that now has a table's first name, or nil.
func (t *Table) Namesake() *source.Table {
	var namesake *source.Table
	for i := range t.plan.captured {
		other := &t.plan.captured[i]
		if other.ID == t.record.SourceID || !strings.EqualFold(other.String(), t.record.FirstName) {
			continue
		}
		if namesake == nil || other.String() == t.record.FirstName {
			namesake = other
		}
	}
	return namesake
}

// hiddenColumns are those of a table that its record has kept out of its topic.
type hiddenColumns struct{ excluded, unlisted []string }

// followName gives a renamed table's topic to the table that has its first name now.
func (c Catalog) followName(t *Table) {
	hidden := map[string]hiddenColumns{}
	for _, other := range c.plan.tables {
		if record := &other.record; !record.Topicless() {
			hidden[record.SourceID] = hiddenColumns{excluded: slices.Concat(record.Excluded, record.MaskedColumns()), unlisted: record.Unlisted}
		}
	}
	// A table has only one record. After a swap, the record that had the namesake follows its own name in turn.
	for t != nil {
		t = t.takeNamesake(hidden)
	}
	c.Update(c.plan.captured)
}

// takeNamesake gives the record back its first name, and the table that has it now. That
// table's hidden columns come along, as other settings may apply to it under this name.
// It returns the record that had the table before, if any.
func (t *Table) takeNamesake(hidden map[string]hiddenColumns) (displaced *Table) {
	namesake, record := t.Namesake(), t.edit()
	record.Name = cmp.Or(record.FirstName, record.Name)
	record.FirstName = ""
	record.FollowsTable = false
	record.SourceID = ""
	if namesake == nil {
		return nil
	}
	hasNamesake := func(other *Table) bool { return other.record.SourceID == namesake.ID && !other.record.Topicless() }
	if i := slices.IndexFunc(t.plan.tables, hasNamesake); i >= 0 {
		displaced = t.plan.tables[i]
	}
	record.SourceID = namesake.ID
	record.Capture = offsets.Capture{}
	record.Definition = nil
	record.Excluded = slices.Concat(record.Excluded, hidden[namesake.ID].excluded)
	record.Unlisted = slices.Concat(record.Unlisted, hidden[namesake.ID].unlisted)
	t.Stream().waitForReload()
	return displaced
}
