package producer

import (
	"fmt"
	"maps"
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

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// hide applies exclude and hash. A name that matches nothing is refused, as the
// column that was meant would be published as it is.
func (s *shape) hide(record *offsets.Table) error {
	settings := s.settings
	known := slices.Concat(s.known, record.Excluded, record.Hashed, slices.Collect(maps.Keys(record.Fields)))
	for _, name := range slices.Concat(settings.Exclude, settings.Hash) {
		if !containsFold(known, name) {
			return misconfiguredf("`exclude` or `hash` names column %q, which is not among the table's: %q; correct it under table-settings",
				name, s.known)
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
func (s *shape) chooseHashed(key []string) error {
	s.hashed = slices.DeleteFunc(s.columnNames(), func(name string) bool { return !containsFold(s.settings.Hash, name) })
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
	if leaked := leakedColumns(record, s); len(leaked) > 0 && !record.AcceptSchema {
		return holdf("topic %s has the values of columns %q, which table-settings leave out. To remove them, delete the topic and run %s, "+
			"then rebuild what was copied from it; or run %s to publish every row without them, which leaves the old events until they are compacted away",
			record.Topic, leaked, command("snapshot", record.Name), command("snapshot --accept-schema", record.Name))
	}
	record.Entries = s.settings.entries
	// A column that is out for another reason now must not come back unhidden.
	excluded, published := slices.Clone(s.excluded), s.columnNames()
	inOlderEvents := slices.DeleteFunc(slices.Clone(s.settings.Hash), func(name string) bool { return record.Fields[name] == "" })
	for _, name := range slices.Concat(record.Excluded, record.Hashed, inOlderEvents) {
		if !containsFold(published, name) && !containsFold(excluded, name) {
			excluded = append(excluded, name)
		}
	}
	record.Excluded, record.Hashed, record.HashKeyID = excluded, s.hashed, keyID
	unlisted := slices.Concat(record.Unlisted, s.unlisted)
	if len(s.settings.Columns) > 0 {
		// Older events may have columns that the capture has lost since.
		unlisted = slices.AppendSeq(unlisted, maps.Keys(record.Fields))
	}
	unlisted = slices.Compact(slices.Sorted(slices.Values(unlisted)))
	record.Unlisted = slices.DeleteFunc(unlisted, func(name string) bool { return slices.Contains(published, name) })
	return nil
}

// leakedColumns returns the hidden columns that a topic has. Only a record without
// Entries can have any: when it was written, an entry was sure to apply only
// under the table's exact name. What that entry hides now is the operator's own change.
func leakedColumns(record *offsets.Table, s *shape) []string {
	if record.Entries != nil {
		return nil
	}
	own := s.settings.own
	return slices.DeleteFunc(slices.Clone(record.Columns), func(name string) bool {
		hidden := containsFold(s.excluded, name) || slices.Contains(s.unlisted, name)
		hiddenByOwn := containsFold(own.Exclude, name) || len(own.Columns) > 0 && !containsFold(own.Columns, name)
		return !hidden || hiddenByOwn
	})
}

func privacyChange(record *offsets.Table, s *shape, keyID string) string {
	listed := len(s.settings.Columns) > 0
	// A list that a renamed table comes under may have been written for another.
	inherited := listed && record.FirstName != "" && record.Entries != nil && !slices.Contains(record.Entries, s.settings.listedBy)
	for _, name := range s.columnNames() {
		switch was, is := slices.Contains(record.Hashed, name), slices.Contains(s.hashed, name); {
		case !is && (was || containsFold(record.Excluded, name)):
			return fmt.Sprintf("column %q was excluded or hashed, and the settings would now publish its values", name)
		case !is && !listed && containsFold(record.Unlisted, name):
			return fmt.Sprintf("column %q was left out by `columns`, and without that setting its values would now be published", name)
		case !is && inherited && slices.Contains(record.Unlisted, name):
			return fmt.Sprintf("column %q was left out by `columns`, and since the table was renamed, entry %q would publish its values", name, s.settings.listedBy)
		case is && !was && slices.Contains(record.Columns, name):
			return fmt.Sprintf("column %q is to be hashed, and topic %s has its values, which stay there until they are compacted away", name, record.Topic)
		case is && was && keyID != record.HashKeyID:
			return fmt.Sprintf("--hash-key is not the one with which column %q was hashed", name)
		}
	}
	return ""
}
