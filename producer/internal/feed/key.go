package feed

import (
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// chooseKey keeps the key of a table that has been published.
func (s *Shape) chooseKey(whole *source.Capture, record *offsets.Table, format schema.Format) error {
	if err := s.checkUniqueness(record); err != nil {
		return err
	}
	published, configured := record.ValueSchemaID != 0, s.settings.Key != nil
	names, err := s.wantedKey(whole, format)
	if published {
		pinned := KeyNames(record.Key)
		if configured && (err != nil || !slices.Equal(names, pinned)) {
			return fault.Misconfiguredf("its key is set to %q, but topic %s is keyed by %q; %s", s.settings.Key, record.Topic, pinned, NewKeyRemedy(record))
		}
		names = pinned
	} else if err != nil {
		return err
	}
	if err := s.chooseMasks(names, format); err != nil {
		return err
	}
	err = s.chooseIdentity(names, record)
	switch {
	case published:
		s.Key = record.Key // which says whether each column was nullable then
	case err != nil && configured:
		return fault.FromConfig(err)
	case err == nil:
		s.Key = s.keyColumns(names)
	}
	return err
}

// wantedKey returns the configured key, or else the table's best, or else none.
func (s *Shape) wantedKey(whole *source.Capture, format schema.Format) ([]string, error) {
	if s.settings.Key != nil {
		names := s.spell(s.settings.Key)
		return names, s.checkPublished(names, "key")
	}
	const remedy = "under table-settings, set `key` to the columns of another unique index, or to [] to publish without a key"
	if whole.KeyFault != "" {
		return nil, fault.Holdf("%s; %s", whole.KeyFault, remedy)
	}
	best := slices.IndexFunc(whole.Keys, func(key source.Key) bool { return key.Foremost })
	if format.Encoding == schema.NativeAvro || best < 0 {
		best = slices.IndexFunc(whole.Keys, func(key source.Key) bool { return !key.Nullable })
	}
	if best < 0 {
		return nil, nil
	}
	names := whole.Keys[best].Columns
	if s.checkPublished(names, "key") != nil {
		return nil, fault.Misconfiguredf("`columns` or `exclude` leaves out part of its key %q; publish that, or %s", names, remedy)
	}
	return names, nil
}

func (s *Shape) keyColumns(names []string) (key []offsets.KeyColumn) {
	for _, name := range names {
		key = append(key, offsets.KeyColumn{Column: name, Nullable: s.Capture.Columns[s.ColumnIndex(name)].Nullable})
	}
	return key
}

// IndexesOver returns a capture's unique indexes over exactly these columns, in any order.
func IndexesOver(capture *source.Capture, columns []string) []source.Key {
	sorted := slices.Sorted(slices.Values(columns))
	return slices.DeleteFunc(slices.Clone(capture.Keys), func(key source.Key) bool {
		return !slices.Equal(slices.Sorted(slices.Values(key.Columns)), sorted)
	})
}

// Protected reports whether a unique index over these columns cannot be dropped while the capture exists.
func Protected(capture *source.Capture, columns []string) bool {
	return slices.ContainsFunc(IndexesOver(capture, columns), func(index source.Key) bool { return index.Protected })
}

// Keyed reports whether the table's records have keys.
func (s *Shape) Keyed() bool { return len(s.Key) > 0 }

// InKey reports whether a column is part of the key, or tells apart the rows that share that.
func (s *Shape) InKey(column string) bool {
	isColumn := func(part offsets.KeyColumn) bool { return part.Column == column }
	return slices.ContainsFunc(s.Key, isColumn) || slices.ContainsFunc(s.Identity, isColumn)
}

// FindsRows reports whether the source can look rows up by their key.
func (s *Shape) FindsRows() bool { return s.Index != nil && s.Index.Ordered }

func (s *Shape) keyFields(key []offsets.KeyColumn) (fields []schema.KeyField) {
	for _, part := range key {
		fields = append(fields, schema.KeyField{Column: s.ColumnIndex(part.Column), Nullable: part.Nullable})
	}
	return fields
}

// KeyNames returns the names of a key's columns.
func KeyNames(key []offsets.KeyColumn) []string {
	names := make([]string, len(key))
	for i, part := range key {
		names[i] = part.Column
	}
	return names
}

// NewKeyRemedy ends a message that says why a table's keys would change.
func NewKeyRemedy(record *offsets.Table) string {
	return "old and new keys would not compact together, so either undo the change, or give the table a new `topic` under table-settings " +
		"(or delete its topic) and run " + fault.Command("offsets reset", record.Name)
}
