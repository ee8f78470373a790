package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
)

// tablesAtOnce is how many tables' folders are listed at a time.
const tablesAtOnce = 8

// table is a table as it was listed. It never changes afterwards.
type table struct {
	schema, name             string
	loadFolder, changeFolder string
	// declared are the columns that the settings give it, and key its key from there.
	declared []column
	key      []string
	// keyIsDeclared says that nothing but the settings makes the key unique.
	keyIsDeclared bool

	load      []file
	loadMark  loadMark
	loadBegan time.Time
	// needsMetadata says that a data file is complete only once its metadata file is there.
	needsMetadata bool
	// columns are those of the newest file, headers apart, and newest is that file's stamp.
	columns []column
	newest  stamp
	capture source.Capture
}

func (t *table) String() string { return t.schema + "." + t.name }

// complete reports whether Replicate has finished a file.
func (t *table) complete(f *file) bool {
	return f.hasData() && !f.draft && (f.hasMetadata() || !t.needsMetadata)
}

// Tables returns each table that has full-load files or change files.
func (s *Source) Tables(ctx context.Context) ([]source.Table, error) {
	found, err := s.findTables(ctx)
	if err != nil {
		return nil, err
	}
	err = eachTable(len(found), func(i int) error {
		t := found[i]
		t.capture = source.Capture{ID: t.String(), Name: t.changeFolder, Start: point{file: beforeFiles}.position()}
		err := s.survey(ctx, t)
		if source.ConcernsTable(err) {
			t.capture.Fault, err = err, nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var tables []source.Table
	catalog := map[string]*table{}
	for _, t := range found {
		if t.columns != nil || t.capture.Fault != nil {
			catalog[t.capture.ID] = t
			tables = append(tables, source.Table{ID: t.capture.ID, Schema: t.schema, Name: t.name, Captures: []source.Capture{t.capture}})
		}
	}
	s.catalog.Store(&catalog)
	s.keepWatches(catalog)
	return tables, nil
}

func eachTable(count int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(tablesAtOnce)
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}

// findTables pairs the folders, such as hr.employee and hr.employee__ct.
func (s *Source) findTables(ctx context.Context) (tables []*table, err error) {
	entries, err := s.store.List(ctx, "")
	if errors.Is(err, store.ErrUnavailable) {
		return nil, source.Errorf(source.ErrUnavailable, "cannot list the target folder: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the target folder: %w; check --source, the credentials and their rights", err)
	}
	var names []string
	byFolder := map[string]*table{}
	for _, entry := range entries {
		if !entry.Folder || strings.HasPrefix(entry.Name, ".") {
			continue
		}
		stem := len(entry.Name) - len(s.cfg.Suffix)
		holdsChanges := stem > 0 && strings.EqualFold(entry.Name[stem:], s.cfg.Suffix)
		folder := entry.Name
		if holdsChanges {
			folder = entry.Name[:stem]
		}
		if byFolder[folder] == nil {
			t := &table{schema: "default", name: folder, loadFolder: folder, changeFolder: folder + s.cfg.Suffix}
			if schema, name, _ := strings.Cut(folder, "."); name != "" {
				t.schema, t.name = schema, name
			}
			byFolder[folder] = t
			tables, names = append(tables, t), append(names, t.String())
		}
		if holdsChanges {
			byFolder[folder].changeFolder = entry.Name
		}
	}
	for _, pattern := range byCloseness(s.declared) {
		for _, i := range source.Match(pattern, names) {
			tables[i].declared = s.declared[pattern]
		}
	}
	for _, pattern := range byCloseness(s.cfg.Keys) {
		for _, i := range source.Match(pattern, names) {
			tables[i].key = s.cfg.Keys[pattern]
		}
	}
	return tables, nil
}

// byCloseness returns the patterns that set something, so that names come after globs and prevail.
func byCloseness[T any](settings map[string][]T) []string {
	closeness := func(pattern string) int {
		if source.IsGlob(pattern) {
			return len(pattern)
		}
		return math.MaxInt
	}
	patterns := slices.DeleteFunc(slices.Sorted(maps.Keys(settings)), func(pattern string) bool { return settings[pattern] == nil })
	slices.SortStableFunc(patterns, func(a, b string) int { return cmp.Compare(closeness(a), closeness(b)) })
	return patterns
}

// survey lists a table's files, and takes its definition from the newest. It leaves
// a table without files as it is.
func (s *Source) survey(ctx context.Context, t *table) (err error) {
	t.load, err = s.listLoad(ctx, t.loadFolder)
	if err != nil {
		return err
	}
	t.loadMark = markOf(t.load)
	newest, err := s.listNewest(ctx, t)
	if err != nil {
		return err
	}
	t.needsMetadata = t.declared == nil && slices.ContainsFunc(slices.Concat(t.load, newest), func(f file) bool { return f.hasMetadata() })
	slices.Reverse(newest)
	w := s.watchOf(t)
	// A damaged file holds the table only when it is to be read.
	loaded, _, loadErr := s.describeFirst(ctx, t, t.load, &w.loadDescription)
	changed, at, changeErr := s.describeFirst(ctx, t, newest, &w.changeDescription)
	undescribed := loaded.columns == nil && changed.columns == nil
	for _, err := range []error{loadErr, changeErr} {
		if err != nil && (!source.ConcernsTable(err) || undescribed) {
			return err
		}
	}
	t.loadBegan, t.columns = loaded.began, loaded.columns
	t.newest = at
	precedesLoad := !changed.ended.IsZero() && changed.ended.Before(loaded.began)
	if changed.columns != nil && !precedesLoad {
		_, t.columns = s.splitHeaders(changed.columns, loaded.columns)
	}
	t.define(loaded.columns)
	return s.checkStored(ctx, t, newest)
}

// knownDescription spares reading the same metadata file at each listing.
type knownDescription struct {
	of file
	description
}

// describeFirst describes the first of some files that can be. It fails only if none can.
func (s *Source) describeFirst(ctx context.Context, t *table, files []file, cache *atomic.Pointer[knownDescription]) (description, stamp, error) {
	var first error
	for _, f := range files {
		// A metadata file describes the table even before its data has arrived.
		if !f.hasMetadata() && !t.complete(&f) {
			continue
		}
		if known := cache.Load(); known != nil && known.of == f {
			return known.description, f.stamp, nil
		}
		d, err := s.describe(ctx, t, &f)
		if err == nil {
			cache.Store(&knownDescription{f, d})
			return d, f.stamp, nil
		}
		if !source.ConcernsTable(err) {
			return d, "", err
		}
		first = cmp.Or(first, err)
	}
	return description{}, "", first
}

// splitHeaders finds the headers among a change file's columns, none of which the table itself has.
func (s *Source) splitHeaders(columns, own []column) (headers replicate.Headers, data []column) {
	headers = replicate.FindHeaders(namesOf(columns), s.cfg.HeaderPrefix, func(name string) bool { return placeOf(own, name) >= 0 })
	for _, place := range headers.Data {
		// Without a full load to go by, headers under another prefix look like data.
		if headers.Complete() || own == nil || placeOf(own, columns[place].Name) >= 0 {
			data = append(data, columns[place])
		}
	}
	return headers, data
}

// define fills in the capture. Metadata files of changes need not name the primary key.
func (t *table) define(loaded []column) {
	c, key := &t.capture, t.key
	primary := primaryKey(t.columns)
	if primary == nil {
		primary = primaryKey(loaded)
	}
	if key == nil {
		key = primary
	}
	for _, own := range t.columns {
		own.Nullable = !slices.Contains(primary, own.Name)
		c.Columns = append(c.Columns, own.Column)
	}
	if t.key != nil {
		key = source.Collation{}.ExpandColumns(key, source.ColumnNames(c.Columns))
	}
	var spelt []string
	for _, name := range key {
		if place := placeOf(t.columns, name); place >= 0 {
			spelt = append(spelt, t.columns[place].Name)
		}
	}
	switch {
	case len(key) > 0 && len(spelt) == len(key):
		c.Keys = []source.Key{{Columns: spelt, Foremost: true}}
		t.keyIsDeclared = primary == nil || slices.ContainsFunc(primary, func(name string) bool { return !slices.Contains(spelt, name) })
	case key == nil && !t.needsMetadata, len(key) > 0:
		c.KeyFault = "its files name no key (any columns that are unique will do)"
	}
	// A load pages by the order of the files, which needs no column.
	c.Keys = append(c.Keys, source.Key{Ordered: true, Nullable: true})
	c.Version = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, c.Columns, c.Keys, c.KeyFault)))
}

func primaryKey(columns []column) []string {
	key := slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.keyPlace <= 0 })
	if len(key) == 0 {
		return nil
	}
	slices.SortStableFunc(key, func(a, b column) int { return cmp.Compare(a.keyPlace, b.keyPlace) })
	return namesOf(key)
}

func (s *Source) locate(capture *source.Capture) (*table, error) {
	t := (*s.catalog.Load())[capture.ID]
	switch {
	case t != nil && t.capture.Fault != nil:
		return nil, t.capture.Fault
	case t == nil, capture.Version != "" && t.capture.Version != capture.Version:
		return nil, source.Errorf(source.ErrCatalogChanged, "the files of %q are no longer as they were listed", capture.ID)
	}
	return t, nil
}
