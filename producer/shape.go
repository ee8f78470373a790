package producer

import (
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// shape is the columns and key with which a table is published.
type shape struct {
	// capture has only the published columns.
	capture source.Capture
	key     []offsets.KeyColumn
	// index is the unique index behind the key, and pageBy the one that loads
	// walk. Either may be nil.
	index, pageBy *source.Key
	settings      mergedSettings
	// unlisted are the columns that the settings' Columns leave out.
	excluded, hashed, unlisted []string
	// known are all the names that the settings may mean.
	known []string
}

// newShape keeps the key of a record that has been published from.
func newShape(capture *source.Capture, settings mergedSettings, record *offsets.Table, format schema.Format) (shape, error) {
	s := shape{capture: *capture, settings: settings, known: everyColumn(capture)}
	if settings.conflict != nil {
		return s, settings.conflict
	}
	if err := s.hide(record); err != nil {
		return s, err
	}
	if err := s.narrow(settings.Columns); err != nil {
		return s, err
	}
	s.fitFormat(format)
	published := record.ValueSchemaID != 0
	wanted, err := s.wantedKey(capture, settings.Key, format)
	if published {
		pinned := keyNames(record.Key)
		if settings.Key != nil && (err != nil || !slices.Equal(wanted, pinned)) {
			return s, misconfiguredf("its key is set to %q, but topic %s is keyed by %q; %s", settings.Key, record.Topic, pinned, newKeyRemedy(record))
		}
		wanted = pinned
	} else if err != nil {
		return s, err
	}
	if err := s.chooseHashed(wanted); err != nil {
		return s, err
	}
	if err := s.setKey(wanted); err != nil {
		if settings.Key != nil && !published {
			err = configError(err)
		}
		return s, err
	}
	if published {
		s.key = record.Key
	}
	for i, key := range s.capture.Keys {
		if key.Ordered && !key.Scattered && (s.pageBy == nil || s.pageBy.Nullable && !key.Nullable) {
			s.pageBy = &s.capture.Keys[i]
		}
	}
	return s, nil
}

func newKeyRemedy(record *offsets.Table) string {
	return "old and new keys would not compact together, so either undo the change, or give the table a new `topic` under table-settings " +
		"(or delete its topic) and run " + command("offsets reset", record.Name)
}

func (s *shape) narrow(wanted []string) error {
	wanted = s.spell(wanted)
	isWanted := func(c source.Computed) bool { return slices.Contains(wanted, c.Name) }
	neverRead := func(name string) bool { return s.isComputed(name) || containsFold(s.excluded, name) }
	names := slices.DeleteFunc(slices.Clone(wanted), neverRead)
	if err := s.checkPublished(names, "columns"); err != nil {
		return err
	}
	if len(wanted) > 0 {
		s.unlisted = slices.DeleteFunc(slices.Concat(s.columnNames(), s.capture.Added), func(name string) bool { return slices.Contains(names, name) })
		s.capture.Computed = slices.DeleteFunc(slices.Clone(s.capture.Computed), func(c source.Computed) bool { return !isWanted(c) })
		s.keepColumns(func(c source.Column) bool { return slices.Contains(names, c.Name) })
	}
	for _, c := range s.capture.Columns {
		if fault := s.capture.Guarded[c.Name]; fault != "" {
			return holdf("column %q %s; leave it out with `exclude` under table-settings", c.Name, fault)
		}
		if c.Kind == 0 {
			return holdf("column %q has type %s, which ctcast cannot read; leave it out with `exclude` under table-settings", c.Name, c.SQLType)
		}
	}
	return nil
}

func (s *shape) isComputed(name string) bool {
	return slices.ContainsFunc(s.capture.Computed, func(c source.Computed) bool { return c.Name == name })
}

// keepColumns drops the other columns, and the keys that need them.
func (s *shape) keepColumns(keep func(source.Column) bool) {
	all := s.capture
	s.capture.Columns, s.capture.Computed = nil, slices.Clone(all.Computed)
	for i, column := range all.Columns {
		if keep(column) {
			s.capture.Columns = append(s.capture.Columns, column)
			continue
		}
		for j := range all.Computed {
			if all.Computed[j].Place > i {
				s.capture.Computed[j].Place--
			}
		}
	}
	s.capture.Keys = slices.DeleteFunc(slices.Clone(all.Keys), func(key source.Key) bool {
		return slices.ContainsFunc(key.Columns, func(name string) bool { return s.columnIndex(name) < 0 })
	})
}

// spell gives columns that are to be published the names that the table has for
// them. It leaves a name that could mean two as it is, and so to be refused.
func (s *shape) spell(names []string) []string {
	spelt := slices.Clone(names)
	for i, name := range names {
		if found := meanings(name, s.known, s.settings.collation); len(found) == 1 {
			spelt[i] = found[0]
		}
	}
	return spelt
}

// checkPublished refuses a setting that names a column that is not published.
func (s *shape) checkPublished(names []string, setting string) error {
	have := s.columnNames()
	for i, name := range names {
		if !slices.Contains(have, name) || slices.Contains(names[:i], name) {
			return misconfiguredf("`%s` names column %q twice, or it is not among those published from capture instance %q: %q; correct it under table-settings",
				setting, name, s.capture.Name, have)
		}
	}
	return nil
}

// wantedKey is the configured key, or else the table's best, or else none.
func (s *shape) wantedKey(whole *source.Capture, configured []string, format schema.Format) ([]string, error) {
	if configured != nil {
		names := s.spell(configured)
		return names, s.checkPublished(names, "key")
	}
	const remedy = "under table-settings, set `key` to the columns of another unique index, or to [] to publish without a key"
	if whole.KeyFault != "" {
		return nil, holdf("%s; %s", whole.KeyFault, remedy)
	}
	asDebezium := format.Encoding != schema.NativeAvro && slices.ContainsFunc(whole.Keys, func(key source.Key) bool { return key.Foremost })
	for _, key := range whole.Keys {
		if asDebezium && !key.Foremost || !asDebezium && key.Nullable {
			continue
		}
		if s.checkPublished(key.Columns, "key") != nil {
			return nil, misconfiguredf("`columns` or `exclude` leaves out part of its key %q; publish that, or %s", key.Columns, remedy)
		}
		return key.Columns, nil
	}
	return nil, nil
}

func (s *shape) setKey(names []string) error {
	if len(names) == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(names))
	i := slices.IndexFunc(s.capture.Keys, func(key source.Key) bool {
		return slices.Equal(slices.Sorted(slices.Values(key.Columns)), sorted)
	})
	if i < 0 {
		return holdf("its key %q is not a unique index of published columns, so two rows could share a key; create that index, "+
			"or choose another `key` under table-settings", names)
	}
	s.index = &s.capture.Keys[i]
	s.capture.Key = s.index.Columns
	for _, name := range names {
		s.key = append(s.key, offsets.KeyColumn{Column: name, Nullable: s.capture.Columns[s.columnIndex(name)].Nullable})
	}
	return nil
}

func (s *shape) keyed() bool { return len(s.key) > 0 }

// findsRows reports whether the source can look rows up by their key.
func (s *shape) findsRows() bool { return s.index != nil && s.index.Ordered }

func (s *shape) keyFields() []schema.KeyField {
	fields := make([]schema.KeyField, len(s.key))
	for i, part := range s.key {
		fields[i] = schema.KeyField{Column: s.columnIndex(part.Column), Nullable: part.Nullable}
	}
	return fields
}

func (s *shape) columnIndex(name string) int {
	return slices.IndexFunc(s.capture.Columns, func(c source.Column) bool { return c.Name == name })
}

func (s *shape) columnNames() []string {
	names := make([]string, len(s.capture.Columns))
	for i, c := range s.capture.Columns {
		names[i] = c.Name
	}
	return names
}

func keyNames(key []offsets.KeyColumn) []string {
	names := make([]string, len(key))
	for i, part := range key {
		names[i] = part.Column
	}
	return names
}
