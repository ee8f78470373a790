package delta

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
	"github.com/ctcast/ctcast/source"
)

// The tags of a file that hold its KeyRange, in hex. Delta's own statistics
// would not do: they round some types and omit others.
const (
	minKeyTag = "ctcast.minKey"
	maxKeyTag = "ctcast.maxKey"
)

// table is one folder of the lake.
type table struct {
	store  store.Store
	folder string
	limits limits
	log    *txlog.Log
	// learned holds the key ranges of files that other engines wrote, by path.
	learned map[string]datafile.KeyRange
	// summaries holds those of the files that have no checksumTag, by path.
	summaries map[string]datafile.Summary
	verdict   verdict
	vacuumed  time.Time
}

func newTable(files store.Store, folder string, limits limits) *table {
	return &table{
		store: files, folder: folder, limits: limits, log: txlog.New(files, folder),
		learned: map[string]datafile.KeyRange{}, summaries: map[string]datafile.Summary{},
	}
}

func (t *table) refresh(ctx context.Context) error {
	if err := t.log.Refresh(ctx); err != nil {
		return err
	}
	keepLive(t.learned, t.log.Files)
	keepLive(t.summaries, t.log.Files)
	return misshapen(t.log.CheckReadable())
}

func keepLive[T any](byPath map[string]T, files map[string]txlog.Add) {
	maps.DeleteFunc(byPath, func(path string, _ T) bool {
		_, live := files[path]
		return !live
	})
}

// checkVacant refuses to start a table among the files of others, such as a
// plain Parquet export. No commit would name them, so a vacuum would delete them.
func (t *table) checkVacant(ctx context.Context) error {
	if t.log.Exists() {
		return nil
	}
	entries, err := t.store.List(ctx, t.folder)
	for _, entry := range entries {
		if hidden := strings.IndexAny(entry.Name, "._") == 0; !hidden && !ownFile.MatchString(entry.Name) {
			return misshapen(fmt.Errorf("it is no Delta table, and already holds %q; empty it, or replay into another folder", entry.Name))
		}
	}
	return err
}

// fault adds the table's folder to an error.
func (t *table) fault(err error) error {
	if err == nil {
		return nil
	}
	return classify(fmt.Errorf("folder %s: %w", t.folder, err))
}

func misshapen(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", target.ErrShape, err)
}

// unreadable marks the fault of a row that is there.
func unreadable(err error) error {
	return misshapen(source.Errorf(target.ErrUnreadable, "%w", err))
}

// keyRange returns the range of a file's keys, if that is known without reading it.
func (t *table) keyRange(file txlog.Add) (datafile.KeyRange, bool) {
	least, minErr := hex.DecodeString(file.Tags[minKeyTag])
	greatest, maxErr := hex.DecodeString(file.Tags[maxKeyTag])
	tagged := minErr == nil && maxErr == nil && len(least) > 0 && len(greatest) > 0
	if tagged {
		return datafile.KeyRange{Min: string(least), Max: string(greatest)}, true
	}
	keys, known := t.learned[file.Path]
	return keys, known
}

// inKeyOrder sorts files by their keys, or else by their age.
func inKeyOrder(files map[string]txlog.Add) []txlog.Add {
	return slices.SortedFunc(maps.Values(files), func(a, b txlog.Add) int {
		if order := strings.Compare(a.Tags[minKeyTag], b.Tags[minKeyTag]); order != 0 {
			return order
		}
		return strings.Compare(a.Path, b.Path)
	})
}

var errDeletionVector = errors.New("another engine has deleted rows with a deletion vector, which ctcast does not implement; replay with --rebuild")

// read opens a data file for the length of a call.
func (t *table) read(ctx context.Context, file txlog.Add, use func(datafile.File) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if file.Vector != nil {
		return unreadable(errDeletionVector)
	}
	name, err := t.log.Locate(file.Path)
	if err != nil {
		return misshapen(err)
	}
	opened, err := t.store.Open(ctx, name)
	if err != nil {
		return t.explainUnopened(ctx, file, err)
	}
	defer func() { err = errors.Join(err, opened.Close()) }()
	content, err := datafile.Open(opened, opened.Size())
	if err != nil {
		return fmt.Errorf("read %s (if it is damaged, replay with --rebuild): %w", file.Path, err)
	}
	return use(content)
}

// explainUnopened tells a lost file from one that was replaced and vacuumed meanwhile.
func (t *table) explainUnopened(ctx context.Context, file txlog.Add, cause error) error {
	if errors.Is(cause, fs.ErrNotExist) && t.log.Refresh(ctx) == nil {
		if _, live := t.log.Files[file.Path]; !live {
			return fmt.Errorf("%w, or another engine did, and %s has been vacuumed; try again", target.ErrConflict, file.Path)
		}
	}
	return fmt.Errorf("open %s (if it is lost, replay with --rebuild): %w", file.Path, cause)
}

func (t *table) scan(ctx context.Context, file txlog.Add, columns []datafile.Column, each func(datafile.Row) error) error {
	return t.read(ctx, file, func(content datafile.File) error { return content.Scan(columns, each) })
}

// withKeys calls use with each of the files that holds one of the sorted keys.
// It skips files by their ranges, and reads only the key's columns of the rest.
func (t *table) withKeys(ctx context.Context, files []txlog.Add, s *shape, keys []string, use func(txlog.Add, datafile.File) error) error {
	for _, file := range files {
		if span, known := t.keyRange(file); len(keys) == 0 || known && !span.MayHold(keys) {
			continue
		}
		err := t.read(ctx, file, func(content datafile.File) error {
			if holds, err := t.holdsKey(file, content, s, keys); err != nil || !holds {
				return err
			}
			return use(file, content)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *table) holdsKey(file txlog.Add, content datafile.File, s *shape, keys []string) (holds bool, err error) {
	var (
		columns []datafile.Column
		indexes []int
		key     []byte
		span    datafile.KeyRange
	)
	for i, column := range s.key {
		columns, indexes = append(columns, s.columns[column]), append(indexes, i)
	}
	err = content.Scan(columns, func(row datafile.Row) error {
		key = row.AppendKey(key[:0], indexes)
		span.Include(key)
		if !holds {
			_, holds = slices.BinarySearch(keys, string(key))
		}
		return nil
	})
	// The range is worth keeping only if it is for the table's committed key.
	if _, known := t.keyRange(file); !known && err == nil && s.ownKey {
		t.learned[file.Path] = span
	}
	return holds, err
}
