// Package replicate stands in for a Qlik Replicate task with a File or S3 target. It
// writes folders, data files and metadata files as Qlik's manual describes them.
package replicate

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/internal/client/store"
)

// Format is the extension of a task's data files.
type Format string

// The formats.
const (
	CSV     Format = "csv"
	GzipCSV Format = "csv.gz"
	JSON    Format = "json"
	Parquet Format = "parquet"
)

// Column has one of Replicate's data types. Size is a length or a precision.
type Column struct {
	Name, Type  string
	Size, Scale int
	Key         bool
}

// Table is a table of the task's source. Its name is schema.table.
type Table struct {
	Name    string
	Columns []Column
}

// Row has each value as a CSV file would, or Null.
type Row []string

// Null stands for NULL in a Row.
const Null = "\x00NULL"

// Change is an insert if it has no Before, a delete if it has no After, and otherwise an update.
type Change struct {
	Before, After Row
	// Transaction need only differ from that of the changes beside it in the same call.
	Transaction int
}

// Task writes to one target folder. Its settings may be changed between calls.
type Task struct {
	Store  store.Store
	Format Format
	// FileRows is the most records in one file. A before image may end a file, and its update begin the next.
	FileRows int
	// Flat turns Change Data Partitioning off.
	Flat bool
	// NoMetadata leaves out the .dfm files.
	NoMetadata bool
	// WholeRows makes the source log the unchanged columns of an update too.
	WholeRows bool
	// Clock is the time of the next file, which each file moves on.
	Clock time.Time

	t        testing.TB
	sequence int
}

// Start returns a task that writes small files to a folder or a bucket.
func Start(t testing.TB, location string, format Format) *Task {
	t.Helper()
	task := &Task{Format: format, FileRows: 7, Clock: time.Date(2024, 1, 31, 23, 0, 0, 0, time.UTC), t: t}
	var err error
	task.Store, err = store.Open(t.Context(), location)
	task.must(err)
	t.Cleanup(func() { task.must(task.Store.Close()) })
	return task
}

func (k *Task) must(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

// Files returns the paths of all files in and below a folder.
func (k *Task) Files(folder string) (names []string) {
	k.t.Helper()
	entries, err := k.Store.List(k.t.Context(), folder)
	k.must(err)
	for _, entry := range entries {
		if name := path.Join(folder, entry.Name); entry.Folder {
			names = append(names, k.Files(name)...)
		} else {
			names = append(names, name)
		}
	}
	return names
}

// Remove deletes files.
func (k *Task) Remove(names ...string) {
	k.t.Helper()
	for _, name := range names {
		k.must(k.Store.Delete(k.t.Context(), name))
	}
}

// Reload drops a table's folders, as a task does by default, and then loads it.
func (k *Task) Reload(table Table, rows ...Row) {
	k.t.Helper()
	k.Remove(k.Files(table.Name + "__ct")...)
	k.Load(table, slices.Values(rows))
}

// Load replaces a table's full-load files, which count in hex, and keeps its change files.
func (k *Task) Load(table Table, rows iter.Seq[Row]) {
	k.t.Helper()
	k.Remove(k.Files(table.Name)...)
	number := 0
	k.split(table, "data", rows, func() string {
		number++
		return fmt.Sprintf("%s/LOAD%08X", table.Name, number)
	})
}

// Commit stores changes, and returns the paths of their data files.
func (k *Task) Commit(table Table, changes ...Change) []string {
	k.t.Helper()
	return k.Stream(table, slices.Values(changes))
}

// Stream is Commit for more changes than memory holds.
func (k *Task) Stream(table Table, changes iter.Seq[Change]) []string {
	k.t.Helper()
	headers := []Column{
		{Name: "header__change_seq", Type: "STRING", Size: 35}, {Name: "header__change_oper", Type: "STRING", Size: 1},
		{Name: "header__change_mask", Type: "BYTES", Size: 128}, {Name: "header__stream_position", Type: "STRING", Size: 128},
		{Name: "header__operation", Type: "STRING", Size: 12}, {Name: "header__transaction_id", Type: "STRING", Size: 32},
		{Name: "header__timestamp", Type: "DATETIME"},
	}
	rows := func(yield func(Row) bool) {
		first := k.sequence
		for change := range changes {
			transaction := fmt.Sprintf("%016X%016X", first, change.Transaction)
			k.sequence++
			sequence, position := fmt.Sprintf("%s00%019d", k.Clock.Format("20060102150405"), k.sequence), fmt.Sprintf("%08X", k.sequence)
			committed := k.Clock.Format("2006-01-02 15:04:05.000000")
			for _, image := range k.images(table, change, len(headers)) {
				if !yield(append(Row{sequence, image.operation[:1], image.mask, position, image.operation, transaction, committed}, image.values...)) {
					return
				}
			}
		}
	}
	changeTable := Table{Name: table.Name + "__ct", Columns: slices.Clone(table.Columns)}
	for i := range changeTable.Columns {
		changeTable.Columns[i].Key = false
	}
	changeTable.Columns = append(headers, changeTable.Columns...)
	return k.split(changeTable, "changes", rows, func() string {
		const layout = "20060102T150405"
		hour := k.Clock.Truncate(time.Hour)
		partition := hour.Format(layout) + "_" + hour.Add(time.Hour).Format(layout)
		if k.Flat {
			partition = ""
		}
		return path.Join(changeTable.Name, partition, strings.Replace(k.Clock.Format("20060102-150405.000"), ".", "", 1))
	})
}

// image is one row of a change file, without most of its headers.
type image struct {
	operation, mask string
	values          Row
}

func (k *Task) images(table Table, change Change, headers int) []image {
	mask := func(flags func(i int) bool) string {
		bits := make([]byte, (headers+len(table.Columns)+7)/8)
		for i := range table.Columns {
			if flags(i) {
				bits[(headers+i)/8] |= 1 << ((headers + i) % 8)
			}
		}
		return fmt.Sprintf("%X", strings.TrimRight(string(bits), "\x00"))
	}
	switch {
	case change.Before == nil:
		return []image{{"INSERT", mask(func(int) bool { return true }), change.After}}
	case change.After == nil:
		return []image{{"DELETE", mask(func(i int) bool { return table.Columns[i].Key }), change.Before}}
	}
	before, after := slices.Clone(change.Before), slices.Clone(change.After)
	for i, c := range table.Columns {
		if !k.WholeRows && !c.Key && before[i] == after[i] {
			before[i], after[i] = Null, Null
		}
	}
	return []image{{"BEFOREIMAGE", Null, before}, {"UPDATE", mask(func(i int) bool { return before[i] != after[i] }), after}}
}

// split writes rows to as many files as they need. A full load has at least one.
func (k *Task) split(table Table, content string, rows iter.Seq[Row], nextStem func() string) (names []string) {
	k.t.Helper()
	next, stop := iter.Pull(rows)
	defer stop()
	for row, more := next(); more || content == "data" && names == nil; {
		stem, count := nextStem(), 0
		draft, err := k.Store.Create(k.t.Context(), stem+"."+string(k.Format))
		k.must(err)
		k.must(k.write(draft, table.Columns, func(yield func(Row) bool) {
			for ; more && count < k.FileRows && yield(row); row, more = next() {
				count++
			}
		}))
		k.must(draft.Publish())
		if !k.NoMetadata {
			k.must(store.Put(k.t.Context(), k.Store, stem+".dfm", k.metadata(table, stem, content, count)))
		}
		names, k.Clock = append(names, stem+"."+string(k.Format)), k.Clock.Add(4*time.Minute+time.Millisecond)
	}
	return names
}

func (k *Task) write(to io.Writer, columns []Column, rows iter.Seq[Row]) error {
	switch k.Format {
	case Parquet:
		return writeParquet(to, columns, rows)
	case JSON:
		return writeLines(to, columns, rows, appendJSON)
	case GzipCSV:
		compressed := gzip.NewWriter(to)
		return errors.Join(writeLines(compressed, columns, rows, appendCSV), compressed.Close())
	default:
		return writeLines(to, columns, rows, appendCSV)
	}
}

func (k *Task) metadata(table Table, stem, content string, records int) []byte {
	type object = map[string]any
	var columns []object
	keys := 0
	for i, c := range table.Columns {
		described := object{"ordinal": i + 1, "name": c.Name, "type": c.Type, "length": c.Size, "precision": 0, "scale": c.Scale, "primaryKeyPos": 0}
		if c.Type == "NUMERIC" {
			described["length"], described["precision"] = 0, c.Size
		}
		if c.Key {
			keys++
			described["primaryKeyPos"] = keys
		}
		columns = append(columns, described)
	}
	format := object{"format": k.Format}
	if k.Format == CSV || k.Format == GzipCSV {
		format = object{"format": "delimited", "options": object{"fieldDelimiter": ",", "recordDelimiter": "\n", "nullValue": "", "quoteChar": `"`, "escapeChar": `"`}}
	}
	schema, name, _ := strings.Cut(table.Name, ".")
	written := k.Clock.Format("2006-01-02T15:04:05.000")
	text, err := json.MarshalIndent(object{
		"dfmVersion": "1.1", "taskInfo": object{"name": "task", "operation": "dataProduced"}, "formatInfo": format,
		"fileInfo": object{
			"name": path.Base(stem), "extension": k.Format, "location": path.Dir(stem), "content": content,
			"startWriteTimestamp": written, "endWriteTimestamp": written, "recordCount": records, "errorCount": 0,
		},
		"dataInfo": object{"targetSchema": schema, "targetTable": name, "tableVersion": 1, "columns": columns},
	}, "", "\t")
	k.must(err)
	return text
}
