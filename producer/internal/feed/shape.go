package feed

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Shape is the columns and the key with which a table is published.
type Shape struct {
	// Capture has only the published columns.
	Capture source.Capture
	Key     []offsets.KeyColumn
	// Identity is the table's own key, if many rows share Key.
	Identity []offsets.KeyColumn
	// Index is the unique index behind Identity, or else Key, and PageBy the one in whose order a load
	// reads chunks. Either may be nil.
	Index, PageBy *source.Key

	settings selection.Settings
	// unlisted are the columns that the settings' Columns leave out.
	excluded, masked, unlisted []string
	// known are all the names that the settings may mean.
	known []string
	// masks are by column. Those of masked change values; any other truncates to more than its column holds.
	masks   map[string]offsets.Mask
	secrets pseudonym.Secrets
	// declared is nil unless a setting needs it.
	declared []source.Declaration
}

func newShape(capture *source.Capture, settings selection.Settings, record *offsets.Table, format schema.Format, secrets pseudonym.Secrets) (Shape, error) {
	s := Shape{Capture: *capture, settings: settings.For(capture, record.Fields), known: selection.EveryColumn(capture), secrets: secrets}
	if settings.Conflict != nil {
		return s, settings.Conflict
	}
	if err := checkOutbox(settings, record); err != nil {
		return s, err
	}
	if settings.Outbox != nil {
		s.settings.Key = []string{} // its messages have a key of their own
		s.Capture.OnlyInsertsEnter = true
	}
	if err := s.dropExcluded(record); err != nil {
		return s, err
	}
	if err := s.dropUnlisted(); err != nil {
		return s, err
	}
	if err := s.checkReadable(); err != nil {
		return s, err
	}
	if err := s.declare(format); err != nil {
		return s, err
	}
	s.dropVariants(format)
	if err := s.chooseKey(capture, record, format); err != nil {
		return s, err
	}
	for i, key := range s.Capture.Keys {
		better := s.PageBy == nil || s.PageBy.Nullable && !key.Nullable
		if key.Ordered && !key.Scattered && better {
			s.PageBy = &s.Capture.Keys[i]
		}
	}
	return s, nil
}

// Narrowed returns a capture without the columns that the settings leave out. Unlike
// a feed's, it can be had even if the settings are faulty.
func Narrowed(capture *source.Capture, settings selection.Settings) source.Capture {
	s := Shape{Capture: *capture}
	settings = settings.For(capture, nil)
	s.keepColumns(func(c source.Column) bool {
		listed := len(settings.Columns) == 0 || selection.ContainsFold(settings.Columns, c.Name)
		return listed && !selection.ContainsFold(settings.Exclude, c.Name) && settings.Conflict == nil
	})
	return s.Capture
}

// dropUnlisted applies the setting `columns`.
func (s *Shape) dropUnlisted() error {
	if len(s.settings.Columns) == 0 {
		return nil
	}
	listed := s.spell(s.settings.Columns)
	neverRead := func(name string) bool { return s.isComputed(name) || selection.ContainsFold(s.excluded, name) }
	read := slices.DeleteFunc(slices.Clone(listed), neverRead)
	if err := s.checkPublished(read, "columns"); err != nil {
		return err
	}
	s.unlisted = slices.DeleteFunc(slices.Concat(s.ColumnNames(), s.Capture.Added), func(name string) bool { return slices.Contains(read, name) })
	s.Capture.Computed = slices.DeleteFunc(slices.Clone(s.Capture.Computed), func(c source.Computed) bool { return !slices.Contains(listed, c.Name) })
	s.keepColumns(func(c source.Column) bool { return slices.Contains(read, c.Name) })
	return nil
}

func (s *Shape) checkReadable() error {
	for _, c := range s.Capture.Columns {
		if reason := s.Capture.Guarded[c.Name]; reason != "" {
			return fault.Holdf("column %q %s; leave it out with `exclude` under table-settings", c.Name, reason)
		}
		if c.Kind == 0 {
			return fault.Holdf("column %q has type %s, which ctcast cannot read; leave it out with `exclude` under table-settings", c.Name, c.SQLType)
		}
	}
	return nil
}

// dropVariants leaves out the columns for which Debezium has no type, as Debezium does.
func (s *Shape) dropVariants(format schema.Format) {
	if format.Encoding == schema.NativeAvro {
		return
	}
	var variants []string
	s.keepColumns(func(c source.Column) bool {
		if c.Kind == source.Variant {
			variants = append(variants, c.Name)
		}
		return c.Kind != source.Variant
	})
	if len(variants) > 0 {
		s.Capture.Warnings = append(slices.Clone(s.Capture.Warnings),
			fmt.Sprintf("columns %q are left out, as Debezium's formats have no type for them; --format avro has", variants))
	}
}

// keepColumns drops the other columns, and the indexes that need them.
func (s *Shape) keepColumns(keep func(source.Column) bool) {
	all := s.Capture
	s.Capture.Columns, s.Capture.Computed = nil, slices.Clone(all.Computed)
	for i, column := range all.Columns {
		if keep(column) {
			s.Capture.Columns = append(s.Capture.Columns, column)
			continue
		}
		for j := range all.Computed {
			if all.Computed[j].Place > i {
				s.Capture.Computed[j].Place--
			}
		}
	}
	s.dropIndexesOver(func(name string) bool { return s.ColumnIndex(name) < 0 })
}

func (s *Shape) dropIndexesOver(unusable func(column string) bool) {
	s.Capture.Keys = slices.DeleteFunc(slices.Clone(s.Capture.Keys), func(key source.Key) bool { return slices.ContainsFunc(key.Columns, unusable) })
}

// spell gives columns the names that the table has for them. It leaves a name that
// could mean two columns as it is, so that checkPublished refuses it.
func (s *Shape) spell(names []string) []string {
	spelt := slices.Clone(names)
	for i, name := range names {
		if found := s.settings.Collation.Meanings(name, s.known); len(found) == 1 {
			spelt[i] = found[0]
		}
	}
	return spelt
}

// checkPublished refuses a setting that names a column twice, or one that is not published.
func (s *Shape) checkPublished(names []string, setting string) error {
	published := s.ColumnNames()
	for i, name := range names {
		if !slices.Contains(published, name) || slices.Contains(names[:i], name) {
			return fault.Misconfiguredf("`%s` names column %q twice, or it is not among those published from capture instance %q: %q; correct it under table-settings",
				setting, name, s.Capture.Name, published)
		}
	}
	return nil
}

func (s *Shape) isComputed(name string) bool {
	return slices.ContainsFunc(s.Capture.Computed, func(c source.Computed) bool { return c.Name == name })
}

// ColumnIndex returns a published column's place in a row, or -1.
func (s *Shape) ColumnIndex(name string) int {
	return slices.IndexFunc(s.Capture.Columns, func(c source.Column) bool { return c.Name == name })
}

// ColumnNames returns the names of the published columns, in a new slice.
func (s *Shape) ColumnNames() []string { return source.ColumnNames(s.Capture.Columns) }
