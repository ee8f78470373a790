package producer

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/ctcast/ctcast/source"
)

// mergedSettings are the entries of table-settings that match one table. Each key
// is that of the most specific entry that has it, but Exclude and Hash add up.
type mergedSettings struct {
	TableSettings
	// entries are the patterns of those entries, and listedBy the one that gave Columns.
	entries  []string
	listedBy string
	// own is the entry under exactly the table's name.
	own       TableSettings
	collation source.Collation
	// conflict says that equally specific entries disagree.
	conflict error
}

// entry is an entry of table-settings as it matches one table.
type entry struct {
	TableSettings
	pattern source.Pattern
	fit     source.Fit
	// former says that only an earlier name of the table fits.
	former bool
}

// misconfiguredf makes an error that holds one table through the settings' own
// fault, rather than the table's. It also matches ErrConfig.
func misconfiguredf(format string, args ...any) error { return configError(holdf(format, args...)) }

// configure applies --tables and table-settings, and returns the names that it
// matched them against. A renamed table still answers to its first name.
func (p *pipeline) configure(tables []*table) (names, slips []string) {
	collation := p.db.Collation()
	var named []*table
	for _, t := range tables {
		t.selected = len(p.cfg.Tables) == 0
		names, named = append(names, t.Name), append(named, t)
		if t.FirstName != "" {
			names, named = append(names, t.FirstName), append(named, t)
		}
	}
	for _, pattern := range p.cfg.Tables {
		for _, i := range collation.Match(pattern, names) {
			named[i].selected = true
		}
	}

	folded := make([]foldedNames, len(tables))
	for i, t := range tables {
		folded[i] = foldedNames{now: collation.Fold(t.Name), first: collation.Fold(t.FirstName)}
	}
	entries := map[*table][]entry{}
	for _, text := range slices.Sorted(maps.Keys(p.cfg.TableSettings)) {
		e := entry{TableSettings: p.cfg.TableSettings[text], pattern: collation.Pattern(text)}
		spelt := slices.IndexFunc(tables, func(t *table) bool { return t.origin != nil && e.pattern.Spells(t.Name) })
		var matched []*table
		for i, t := range tables {
			// A database that has both dbo.item and dbo.Item tells them apart.
			twin := spelt >= 0 && spelt != i && t.Name != tables[spelt].Name && folded[i].now == folded[spelt].now
			e.fit, e.former = fitOf(e.pattern, t, folded[i], twin)
			// A table that has its first name again gives back the entry of a name that it had borrowed.
			givenBack := e.former && t.FirstName == "" && spelt >= 0 && !twin
			if e.fit != source.NoFit && !givenBack {
				entries[t], matched = append(entries[t], e), append(matched, t)
			}
		}
		slips = append(slips, hidesNothing(e, matched, collation)...)
	}
	for _, t := range tables {
		settings := mergeEntries(t, entries[t], collation)
		// A rename changes them while the table is published.
		t.rebind = t.rebind || t.feed != nil && !slices.Equal(settings.entries, t.settings.entries)
		t.settings = settings
	}
	return names, slips
}

type foldedNames struct{ now, first string }

// fitOf keeps an entry that has applied to a table, so that neither a rename nor
// the arrival of another table can publish what it hides.
func fitOf(pattern source.Pattern, t *table, folded foldedNames, twin bool) (fit source.Fit, former bool) {
	if !twin {
		fit = pattern.Fit(folded.now)
	}
	switch {
	case fit != source.NoFit:
		return fit, false
	case t.FirstName != "" && pattern.Fit(folded.first) != source.NoFit:
		return pattern.Fit(folded.first), true
	case !slices.Contains(t.Entries, pattern.String()):
		return source.NoFit, false
	case pattern.IsGlob():
		return source.Glob, true
	}
	return source.BareName, true
}

// outranks reports whether an entry is more specific than another. A present name
// outranks a former one, and any name a glob. Of two globs, such as dbo.* and
// *.users, neither need outrank the other.
func (e entry) outranks(other entry) bool {
	switch {
	case e.fit == source.Glob && other.fit == source.Glob:
		return e.pattern.Narrower(other.pattern)
	case e.fit == source.Glob, other.fit == source.Glob, e.former == other.former:
		return e.fit > other.fit
	}
	return other.former
}

func mergeEntries(t *table, entries []entry, collation source.Collation) mergedSettings {
	s := mergedSettings{entries: []string{}, collation: collation}
	for _, e := range entries {
		s.entries = append(s.entries, e.pattern.String())
		if e.pattern.String() == t.Name {
			s.own = e.TableSettings
		}
		s.Exclude = append(s.Exclude, e.spell(e.Exclude, t, collation)...)
		s.Hash = append(s.Hash, e.spell(e.Hash, t, collation)...)
	}
	foldAll := func(names []string) []string {
		folded := slices.Clone(names)
		for i, name := range names {
			folded[i] = collation.Fold(name)
		}
		return folded
	}
	listing, conflict := decide(entries, "columns", func(e entry) []string { return slices.Sorted(slices.Values(foldAll(e.Columns))) })
	key, keyConflict := decide(entries, "key", func(e entry) []string { return foldAll(e.Key) })
	topic, topicConflict := decide(entries, "topic", func(e entry) string { return e.Topic })
	partitions, partitionsConflict := decide(entries, "partitions", func(e entry) int { return e.Partitions })
	namespace, namespaceConflict := decide(entries, "record-namespace", func(e entry) string { return e.RecordNamespace })
	instance, instanceConflict := decide(entries, "capture-instance", func(e entry) string { return collation.Fold(e.CaptureInstance) })

	s.Columns, s.listedBy, s.Key = listing.Columns, listing.pattern.String(), key.Key
	s.Topic, s.Partitions = topic.Topic, partitions.Partitions
	s.RecordNamespace, s.CaptureInstance = namespace.RecordNamespace, instance.CaptureInstance
	s.conflict = cmp.Or(conflict, keyConflict, topicConflict, partitionsConflict, namespaceConflict, instanceConflict)
	return s
}

// decide returns the most specific entry in which a key's value is not zero, or
// the zero entry. In a conflict it returns one of the rivals.
func decide[T []string | string | int](entries []entry, key string, valueOf func(entry) T) (entry, error) {
	var unset T
	setting := slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return reflect.DeepEqual(valueOf(e), unset) })
	best := slices.DeleteFunc(slices.Clone(setting), func(e entry) bool {
		return slices.ContainsFunc(setting, func(other entry) bool { return other.outranks(e) })
	})
	if len(best) == 0 {
		return entry{}, nil
	}
	for _, rival := range best[1:] {
		if !reflect.DeepEqual(valueOf(rival), valueOf(best[0])) {
			return best[0], misconfiguredf("entries %q and %q of table-settings both match it and disagree on `%s`, and neither is more specific; "+
				"make them agree, or set `%[3]s` in one entry under the table's schema.table", best[0].pattern, rival.pattern, key)
		}
	}
	return best[0], nil
}

// spell gives columns that are to be hidden the names that the table has for them.
// A glob may name columns that only some of its tables have.
func (e entry) spell(names []string, t *table, collation source.Collation) (spelt []string) {
	for _, name := range names {
		found := t.columnsNamed(name, collation)
		if len(found) == 0 && !e.pattern.IsGlob() {
			found = []string{name}
		}
		spelt = append(spelt, found...)
	}
	return spelt
}

// hidesNothing warns of each name under a glob that none of its tables has. That
// may be a slip, or a precaution.
func hidesNothing(e entry, matched []*table, collation source.Collation) (warnings []string) {
	if !e.pattern.IsGlob() || len(matched) == 0 {
		return nil
	}
	for _, name := range slices.Concat(e.Exclude, e.Hash) {
		if !slices.ContainsFunc(matched, func(t *table) bool { return len(t.columnsNamed(name, collation)) > 0 }) {
			warnings = append(warnings, fmt.Sprintf("no table that matches %q has a column %q, so that name under table-settings hides nothing; "+
				"check its spelling", e.pattern, name))
		}
	}
	return warnings
}

// columnsNamed returns the columns that a name may mean in any of the table's
// captures, or among those that only its topic's older events have.
func (t *table) columnsNamed(name string, collation source.Collation) (found []string) {
	if t.origin == nil {
		return nil
	}
	former := maps.Clone(t.Fields)
	for i := range t.origin.Captures {
		columns := everyColumn(&t.origin.Captures[i])
		found = append(found, meanings(name, columns, collation)...)
		for _, column := range columns {
			delete(former, column)
		}
	}
	found = append(found, meanings(name, slices.Collect(maps.Keys(former)), collation)...)
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// meanings returns the column that is spelt as a name is, or else all that the
// database may take for it.
func meanings(name string, columns []string, collation source.Collation) []string {
	if slices.Contains(columns, name) {
		return []string{name}
	}
	folded := collation.Fold(name)
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return collation.Fold(column) != folded })
}

// everyColumn returns the names that a capture or its table has, each once.
func everyColumn(capture *source.Capture) []string {
	names := slices.Concat(capture.Added, capture.Uncaptured)
	for _, c := range capture.Computed {
		names = append(names, c.Name)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, c := range capture.Columns {
		if !slices.Contains(capture.Dropped, c.Name) || !slices.Contains(names, c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}
