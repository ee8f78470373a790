package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ctcast/ctcast/internal/client/store"
	"github.com/ctcast/ctcast/source"
)

const (
	bufferBytes    = 64 << 10
	maxRecordBytes = 16 << 20
	damageRemedy   = "put a correct file in its place, or reload the table in Replicate"
)

var errTooLarge = errors.New("the record is larger than 16 MiB, or a quote in it is never closed")

type fileFormat int

const (
	csvFormat fileFormat = iota + 1
	jsonFormat
	parquetFormat
)

// formatOf returns zero for the name of any other file.
func formatOf(name string) fileFormat {
	switch path.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz")) {
	case ".csv":
		return csvFormat
	case ".json", ".jsonl":
		return jsonFormat
	case ".parquet":
		return parquetFormat
	}
	return 0
}

// records is a file in one of the formats. Its errors say nothing of the file or the place in it.
type records interface {
	// next moves to the next record, and returns io.EOF after the last.
	next() error
	// where names the present record's place for people.
	where() string
	// text returns a field as the file has it, or nil for NULL. It is valid until next.
	text(place int) []byte
	// read converts a field to a column's type. It leaves a NULL as it is.
	read(place int, as *source.Column, d *decoder, into *source.Value) error
}

// reader is an open data file. It outlasts the call that opened it, so that the
// next page goes on where the last one ended.
type reader struct {
	records
	description
	file    file
	content *content
	cancel  context.CancelFunc
	// passed counts the records so far.
	passed int64
}

// content remembers a failure of the store, which parsers would report as damage.
type content struct {
	store.File
	err error
}

func (c *content) ReadAt(data []byte, offset int64) (int, error) {
	n, err := c.File.ReadAt(data, offset)
	if err != nil && !errors.Is(err, io.EOF) && offset >= 0 {
		c.err = err
	}
	return n, err
}

func (s *Source) open(ctx context.Context, t *table, f *file) (*reader, error) {
	d := description{count: -1}
	if f.hasMetadata() || formatOf(f.data.Name) != parquetFormat {
		var err error
		d, err = s.describe(ctx, t, f)
		if err != nil {
			return nil, err
		}
	}
	if d.dataErrors > 0 {
		return nil, source.Errorf(source.ErrUnreadable, "Replicate met %d data errors while it wrote %q, so rows or values may be missing; "+
			"correct their cause and reload the table, or accept the file by setting errorCount to 0 in its metadata file", d.dataErrors, f.dataPath())
	}
	return s.openDescribed(ctx, f, d)
}

func (s *Source) openDescribed(ctx context.Context, f *file, d description) (*reader, error) {
	r := &reader{description: d, file: *f}
	var lasting context.Context
	lasting, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer r.serve(ctx)()
	opened, err := s.fetch(lasting, f)
	if err != nil {
		r.cancel()
		return nil, storeFault(f.dataPath(), err)
	}
	r.content = &content{File: opened}
	if err := r.start(s.encoding); err != nil {
		r.close()
		return nil, r.fault("", err)
	}
	return r, nil
}

// fetch takes a small file in one request, as most change files are.
func (s *Source) fetch(ctx context.Context, f *file) (store.File, error) {
	if !f.isSmall() {
		return s.store.Open(ctx, f.dataPath())
	}
	data, err := s.store.Read(ctx, f.dataPath())
	return inMemory{bytes.NewReader(data)}, err
}

func (f *file) isSmall() bool { return f.data.Size <= 256<<10 }

type inMemory struct{ *bytes.Reader }

func (inMemory) Close() error { return nil }

// serve lets a call's context end the reads, until the function that it returns is called.
func (r *reader) serve(ctx context.Context) func() bool { return context.AfterFunc(ctx, r.cancel) }

func (r *reader) start(codePage encoding.Encoding) (err error) {
	format := formatOf(r.file.data.Name)
	switch format {
	case 0:
		return errors.New("it is not CSV, JSON or Parquet, or is compressed with something other than gzip")
	case parquetFormat:
		return r.startParquet()
	case jsonFormat:
		codePage = encoding.Nop
	case csvFormat:
	}
	var text io.Reader = io.NewSectionReader(r.content, 0, r.content.Size())
	compressed := strings.EqualFold(path.Ext(r.file.data.Name), ".gz")
	if compressed {
		text, err = r.decompress()
		if err != nil {
			return errors.New("its gzip data is damaged or cut short")
		}
	}
	text = transform.NewReader(bufio.NewReaderSize(text, bufferBytes), unicode.BOMOverride(codePage.NewDecoder()))
	if format == jsonFormat {
		r.records = newJSONRecords(text, r.description)
	} else {
		r.records = newCSVRecords(text, r.description, !compressed)
	}
	return nil
}

// decompress reads the file through first. Its checksum comes last, and damaged rows can look right.
func (r *reader) decompress() (io.Reader, error) {
	whole := func() io.Reader {
		return bufio.NewReaderSize(io.NewSectionReader(r.content, 0, r.content.Size()), bufferBytes)
	}
	text, err := gzip.NewReader(whole())
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, text); err != nil {
		return nil, err
	}
	return text, text.Reset(whole())
}

func (r *reader) startParquet() error {
	rows, err := newParquetRecords(r.content, r.content.Size())
	if err != nil {
		return err
	}
	var stored []column
	for _, c := range rows.stored {
		stored = append(stored, column{Column: c.Column})
	}
	if r.columns == nil {
		r.columns = stored
	}
	if !slices.EqualFunc(namesOf(stored), namesOf(r.columns), strings.EqualFold) {
		return fmt.Errorf("it has the columns %q, but its metadata file lists %q", namesOf(stored), namesOf(r.columns))
	}
	r.records = rows
	return nil
}

func (r *reader) close() {
	r.cancel()
	_ = r.content.Close() // it was only read
}

// advance moves to the next record, and reports whether there is one.
func (r *reader) advance() (bool, error) {
	err := r.next()
	switch {
	case err == nil:
		r.passed++
		return true, nil
	case !errors.Is(err, io.EOF):
		return false, r.recordFault(err)
	case r.count >= 0 && r.passed != r.count:
		return false, r.fault("", fmt.Errorf("it has %d records, but its metadata file counts %d", r.passed, r.count))
	}
	return false, nil
}

func (r *reader) recordFault(err error) error { return r.fault(", "+r.where(), err) }

func (r *reader) fault(where string, err error) error {
	if r.content.err != nil {
		return storeFault(r.file.dataPath(), r.content.err)
	}
	remedy := damageRemedy
	if !r.file.hasMetadata() && formatOf(r.file.data.Name) != parquetFormat {
		remedy = "if the file is right, correct `types` under table-settings or the --qlik settings that describe it; otherwise " + remedy
	}
	return source.Errorf(source.ErrUnreadable, "file %q%s: %v; %s", r.file.dataPath(), where, err, remedy)
}

// placesOf returns where the file has each of a capture's columns, or -1. A column that
// was added after the file was written is NULL in it, but one that was renamed is not.
func (r *reader) placesOf(t *table, capture *source.Capture, data []column) ([]int, error) {
	places := make([]int, len(capture.Columns))
	dropped := slices.IndexFunc(data, func(c column) bool { return placeOf(t.columns, c.Name) < 0 })
	for i, wanted := range capture.Columns {
		places[i] = -1
		if place := placeOf(data, wanted.Name); place >= 0 {
			places[i] = placeOf(r.columns, data[place].Name)
		} else if dropped >= 0 {
			return nil, source.Errorf(source.ErrUnreadable, "file %q lacks column %q and has column %q, which the table no longer has, so that may have been renamed; "+
				"reload the table in Replicate", r.file.dataPath(), wanted.Name, data[dropped].Name)
		}
	}
	return places, nil
}

// row returns the present record's values.
func (r *reader) row(d *decoder, columns []source.Column, places []int) (source.Row, error) {
	row := d.NewRow(len(columns))
	for i, place := range places {
		if place < 0 {
			continue
		}
		if err := r.read(place, &columns[i], d, &row[i]); err != nil {
			return nil, r.recordFault(fmt.Errorf("column %q (%s) %w", columns[i].Name, columns[i].SQLType, err))
		}
	}
	return row, nil
}

// verify returns the outcome of a read, or ErrBusy if the file changed during it, which
// would explain any error. The next listing shows what became of the file.
func (s *Source) verify(ctx context.Context, f *file, outcome error) error {
	// One request cannot have mixed two versions of a file.
	if outcome == nil && f.isSmall() {
		return nil
	}
	now, err := s.store.Stat(ctx, f.dataPath())
	if err == nil && (now.Size != f.data.Size || now.Version != f.data.Version) {
		return source.Errorf(source.ErrBusy, "file %q changed while it was read", f.dataPath())
	}
	return cmp.Or(storeFault(f.dataPath(), err), outcome)
}
