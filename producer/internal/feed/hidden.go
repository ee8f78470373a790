package feed

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/source"
)

// dropExcluded applies the setting `exclude`. A name under it or under a mask that
// matches nothing is refused, as the column that was meant would be published as it is.
func (s *Shape) dropExcluded(record *offsets.Table) error {
	known := slices.Concat(s.known, record.Excluded, record.MaskedColumns(), slices.Collect(maps.Keys(record.Fields)))
	for _, name := range slices.Concat(s.settings.Exclude, selection.ColumnsOf(s.settings.Masks)) {
		if !selection.ContainsFold(known, name) {
			return fault.Misconfiguredf("`exclude`, `hash` or a mask names column %q, which is not among the table's: %q; correct it under table-settings",
				name, s.known)
		}
	}
	s.excluded = s.settings.Exclude
	if len(s.excluded) > 0 {
		s.keepColumns(func(c source.Column) bool { return !selection.ContainsFold(s.excluded, c.Name) })
		s.Capture.Computed = slices.DeleteFunc(s.Capture.Computed, func(c source.Computed) bool { return selection.ContainsFold(s.excluded, c.Name) })
	}
	return nil
}

// PinHidden stores in a record which columns are hidden. It holds a table whose
// columns would be hidden otherwise than before, as after a lost line of the settings
// or with a wrong secret. Unlike the other pins, this one outlasts the topic.
func (f *Factory) PinHidden(feed *Feed, record *offsets.Table) error {
	s := &feed.Shape
	if !record.AcceptSchema {
		if err := s.checkStillHidden(record); err != nil {
			return err
		}
	}
	record.Entries = s.settings.Entries

	// A hidden column that is absent just now must still be hidden when it comes back.
	excluded, published := slices.Clone(s.excluded), s.ColumnNames()
	inOlderEvents := slices.DeleteFunc(selection.ColumnsOf(s.settings.Masks), func(name string) bool { return record.Fields[name] == "" })
	for _, name := range slices.Concat(record.Excluded, record.MaskedColumns(), inOlderEvents) {
		if !selection.ContainsFold(published, name) && !selection.ContainsFold(excluded, name) {
			excluded = append(excluded, name)
		}
	}
	record.Excluded = excluded
	record.SetMasks(published, s.masks)

	unlisted := slices.Concat(record.Unlisted, s.unlisted)
	if len(s.settings.Columns) > 0 {
		// Older events may have columns that the capture has lost since.
		unlisted = slices.AppendSeq(unlisted, maps.Keys(record.Fields))
	}
	unlisted = slices.Compact(slices.Sorted(slices.Values(unlisted)))
	record.Unlisted = slices.DeleteFunc(unlisted, func(name string) bool { return slices.Contains(published, name) })
	return nil
}

func (s *Shape) checkStillHidden(record *offsets.Table) error {
	accept := fault.Command("snapshot --accept-schema", record.Name)
	if change := s.changeInHiding(record); change != "" {
		return fault.Holdf("%s; undo that, or run %s to %s", change, accept, effectOfAccepting(record, "publish every row that way"))
	}
	if leaked := s.leakedColumns(record); len(leaked) > 0 {
		return fault.Holdf("topic %s has the values of columns %q, which table-settings leave out. To remove them, delete the topic and run %s, "+
			"then rebuild what was copied from it; or run %s to publish every row without them, which leaves the old events until they are compacted away",
			record.Topic, leaked, fault.Command("snapshot", record.Name), accept)
	}
	return nil
}

// changeInHiding describes the first column that would be hidden otherwise than before, if any.
func (s *Shape) changeInHiding(record *offsets.Table) string {
	listed, masks := len(s.settings.Columns) > 0, record.Masks()
	// A list of columns that a renamed table has come under may have been written for another table.
	foreignList := listed && record.FirstName != "" && record.Entries != nil && !slices.Contains(record.Entries, s.settings.ColumnsEntry)
	for _, name := range s.ColumnNames() {
		was, is := masks[name], s.masks[name]
		// The beginning of a value reveals too much to stand in for a column that was left out.
		concealed := is.Method != "" && is.Method != offsets.Truncation
		switch {
		case is.Method == "" && was.Method != "", !concealed && selection.ContainsFold(record.Excluded, name):
			return fmt.Sprintf("column %q was excluded, masked or hashed, and the settings would now publish its values", name)
		case !concealed && !listed && selection.ContainsFold(record.Unlisted, name):
			return fmt.Sprintf("column %q was left out by `columns`, and without that setting its values would now be published", name)
		case !concealed && foreignList && slices.Contains(record.Unlisted, name):
			return fmt.Sprintf("column %q was left out by `columns`, and since the table was renamed, entry %q would publish its values", name, s.settings.ColumnsEntry)
		}
		if change := changeOfMask(name, was, is, record); change != "" {
			return change
		}
	}
	return ""
}

// leakedColumns returns the hidden columns whose values a topic has. Only a record
// without Entries can have any: the release that wrote it was sure to apply an entry
// only under the table's exact name. If that entry hides more now, the operator changed it.
func (s *Shape) leakedColumns(record *offsets.Table) []string {
	if record.Entries != nil {
		return nil
	}
	own := s.settings.Own
	return slices.DeleteFunc(slices.Clone(record.Columns), func(name string) bool {
		hidden := selection.ContainsFold(s.excluded, name) || slices.Contains(s.unlisted, name)
		hiddenByOwn := selection.ContainsFold(own.Exclude, name) || len(own.Columns) > 0 && !selection.ContainsFold(own.Columns, name)
		return !hidden || hiddenByOwn
	})
}
