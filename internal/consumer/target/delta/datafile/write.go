package datafile

import (
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
)

const (
	// rowGroupBytes bounds what a Writer holds in memory.
	rowGroupBytes = 16 << 20
	pageBytes     = 128 << 10
	// valueBytes is what a parquet.Value takes, without its bytes.
	valueBytes = 24
)

// Size estimates the memory that a row holds.
func (r Row) Size() int {
	size := valueBytes * len(r)
	for _, v := range r {
		if v.Kind() == parquet.ByteArray || v.Kind() == parquet.FixedLenByteArray {
			size += len(v.ByteArray())
		}
	}
	return size
}

// Writer writes one Parquet file, in the encodings that every reader knows.
type Writer struct {
	out      *countingWriter
	file     *parquet.GenericWriter[any]
	rows     []parquet.Row
	buffered int
	stats    statistics
	checksum checksum
}

// NewWriter starts a file. Stats will bound the columns at the given indexes,
// whose types must be Boundable.
func NewWriter(to io.Writer, columns []Column, bounded []int) *Writer {
	out := &countingWriter{to: to}
	return &Writer{
		out: out, rows: []parquet.Row{make(parquet.Row, len(columns))}, stats: newStatistics(columns, bounded), checksum: newChecksum(columns),
		file: parquet.NewGenericWriter[any](out, parquetSchema(columns), parquet.Compression(&parquet.Snappy),
			parquet.DataPageVersion(1), parquet.DefaultEncoding(&parquet.Plain), parquet.PageBufferSize(pageBytes),
			parquet.KeyValueMetadata(sparkVersionKey, gregorianSpark)),
	}
}

// Write copies a row into the file.
func (w *Writer) Write(row Row) error {
	for i, v := range row {
		defined := 1
		if v.IsNull() {
			defined = 0
		}
		w.rows[0][i] = v.Level(0, defined, i)
	}
	if _, err := w.file.WriteRows(w.rows); err != nil {
		return err
	}
	w.stats.include(row)
	w.checksum.include(row)
	w.buffered += row.Size()
	if w.buffered < rowGroupBytes {
		return nil
	}
	w.buffered = 0
	return w.file.Flush()
}

// Size returns the bytes written so far, which trail the rows until Close.
func (w *Writer) Size() int64 { return w.out.count }

// Checksum returns the checksum of the file's Summary.
func (w *Writer) Checksum() uint64 { return w.checksum.total }

// Close finishes the file, and returns its statistics as the log spells them.
func (w *Writer) Close() (stats string, err error) {
	if err := w.file.Close(); err != nil {
		return "", err
	}
	return w.stats.marshal()
}

type countingWriter struct {
	to    io.Writer
	count int64
}

func (w *countingWriter) Write(data []byte) (int, error) {
	n, err := w.to.Write(data)
	w.count += int64(n)
	return n, err
}

// orderedGroup keeps the table's order, where parquet.Group sorts by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return slices.Clone(g.fields) }

func parquetSchema(columns []Column) *parquet.Schema {
	root := orderedGroup{Group: parquet.Group{}}
	for _, column := range columns {
		node := parquet.Optional(column.Type.node())
		root.Group[column.Name] = node
		root.fields = append(root.fields, parquet.Group{column.Name: node}.Fields()...)
	}
	return parquet.NewSchema("table", root)
}
