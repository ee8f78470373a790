package producer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

func (c Config) checkHashKey() error {
	for table, settings := range c.TableSettings {
		if len(settings.Hash) > 0 && len(c.HashKey) < pseudonym.MinKeyBytes {
			return fmt.Errorf("hashing columns of %q needs a secret of at least %d bytes as --hash-key; `openssl rand -hex 32` makes one",
				table, pseudonym.MinKeyBytes)
		}
	}
	return nil
}

// hideAlso adds the columns that an entry of table-settings hides to those of
// another, so that a table's own entry cannot undo a glob's.
func (s *TableSettings) hideAlso(t *table, pattern string, entry TableSettings) {
	// A glob may name columns that only some of its tables have.
	absent := func(name string) bool { return strings.Contains(pattern, "*") && !t.hasColumn(name) }
	s.Exclude = append(s.Exclude, slices.DeleteFunc(slices.Clone(entry.Exclude), absent)...)
	s.Hash = append(s.Hash, slices.DeleteFunc(slices.Clone(entry.Hash), absent)...)
}

// hidesNothing warns of each name under a glob that none of its tables has. That
// may be a slip, or a precaution.
func hidesNothing(pattern string, entry TableSettings, matched []*table) (warnings []string) {
	if !strings.Contains(pattern, "*") || len(matched) == 0 {
		return nil
	}
	for _, name := range slices.Concat(entry.Exclude, entry.Hash) {
		if !slices.ContainsFunc(matched, func(t *table) bool { return t.hasColumn(name) }) {
			warnings = append(warnings, fmt.Sprintf("no table that matches %q has a captured column %q, so that name under table-settings hides nothing; "+
				"check its spelling", pattern, name))
		}
	}
	return warnings
}

func (t *table) hasColumn(name string) bool {
	return t.findCapture(func(c *source.Capture) bool { return containsFold(everyColumn(c), name) }) != nil
}

func everyColumn(capture *source.Capture) []string {
	names := slices.Clone(capture.Added)
	for _, c := range capture.Columns {
		names = append(names, c.Name)
	}
	for _, c := range capture.Computed {
		names = append(names, c.Name)
	}
	return names
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// hide applies exclude and hash. A name that matches nothing is refused, as the
// column that was meant would be published as it is.
func (s *shape) hide(settings TableSettings, record *offsets.Table) error {
	known := slices.Concat(everyColumn(&s.capture), record.Excluded, record.Hashed)
	for _, name := range slices.Concat(settings.Exclude, settings.Hash) {
		if !containsFold(known, name) {
			return misconfiguredf("`exclude` or `hash` names column %q, which is not among those of capture instance %q: %q; correct it under table-settings",
				name, s.capture.Name, s.columnNames())
		}
	}
	if s.excluded = settings.Exclude; len(s.excluded) > 0 {
		s.keepColumns(func(c source.Column) bool { return !containsFold(s.excluded, c.Name) })
		s.capture.Computed = slices.DeleteFunc(s.capture.Computed, func(c source.Computed) bool { return containsFold(s.excluded, c.Name) })
	}
	return nil
}

// chooseHashed also drops the indexes over hashed columns, since a load stores
// the key of the row that it has reached.
func (s *shape) chooseHashed(settings TableSettings, key []string) error {
	s.hashed = slices.DeleteFunc(s.columnNames(), func(name string) bool { return !containsFold(settings.Hash, name) })
	isHashed := func(name string) bool { return slices.Contains(s.hashed, name) }
	if i := slices.IndexFunc(key, isHashed); i >= 0 {
		return misconfiguredf("column %q is in its key, and rows could not be found by a hash; under table-settings, set `key` to the columns "+
			"of another unique index, or to [] to publish without a key", key[i])
	}
	if len(s.hashed) > 0 {
		s.capture.Keys = slices.DeleteFunc(slices.Clone(s.capture.Keys), func(k source.Key) bool { return slices.ContainsFunc(k.Columns, isHashed) })
	}
	return nil
}

// pinPrivacy holds a table whose columns would be hidden otherwise than they were,
// as a lost line of the file or a wrong secret could make them. Unlike the other
// pins, this one outlasts the topic.
func pinPrivacy(record *offsets.Table, s *shape, hashKey string) error {
	keyID := ""
	if len(s.hashed) > 0 {
		keyID = pseudonym.KeyID(hashKey)
	}
	if change := privacyChange(record, s, keyID); change != "" && !record.AcceptSchema {
		return holdf("%s; undo that, or run %s to publish every row that way", change, command("snapshot --accept-schema", record.Name))
	}
	// A column that is out for another reason now must not come back unhidden.
	excluded, published := slices.Clone(s.excluded), s.columnNames()
	for _, name := range slices.Concat(record.Excluded, record.Hashed) {
		if !containsFold(published, name) && !containsFold(excluded, name) {
			excluded = append(excluded, name)
		}
	}
	record.Excluded, record.Hashed, record.HashKeyID = excluded, s.hashed, keyID
	unlisted := slices.Compact(slices.Sorted(slices.Values(slices.Concat(record.Unlisted, s.unlisted))))
	record.Unlisted = slices.DeleteFunc(unlisted, func(name string) bool { return slices.Contains(published, name) })
	return nil
}

func privacyChange(record *offsets.Table, s *shape, keyID string) string {
	for _, name := range s.columnNames() {
		switch was, is := slices.Contains(record.Hashed, name), slices.Contains(s.hashed, name); {
		case !is && (was || containsFold(record.Excluded, name)):
			return fmt.Sprintf("column %q was excluded or hashed, and the settings would now publish its values", name)
		case !is && !s.listed && containsFold(record.Unlisted, name):
			return fmt.Sprintf("column %q was left out by `columns`, and without that setting its values would now be published", name)
		case is && !was && slices.Contains(record.Columns, name):
			return fmt.Sprintf("column %q is to be hashed, and topic %s has its values, which stay there until they are compacted away", name, record.Topic)
		case is && was && keyID != record.HashKeyID:
			return fmt.Sprintf("--hash-key is not the one with which column %q was hashed", name)
		}
	}
	return ""
}
