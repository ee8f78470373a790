package files

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

const maxMetadataBytes = 4 << 20

// description says how to read one data file.
type description struct {
	columns []column
	dialect Dialect
	// count is the number of records, or negative if that is not known.
	count int64
	// dataErrors counts the values that Replicate could not write.
	dataErrors int64
	// began and ended are when Replicate wrote the file. They are zero if that is not known.
	began, ended time.Time
}

// metadata is what ctcast uses of a .dfm file.
type metadata struct {
	FileInfo struct {
		StartWriteTimestamp, EndWriteTimestamp string
		RecordCount                            *int64
		ErrorCount                             int64
	}
	FormatInfo struct{ Options *Dialect }
	DataInfo   struct{ Columns []metadataColumn }
}

type metadataColumn struct {
	Name, Type                                       string
	Ordinal, Length, Precision, Scale, PrimaryKeyPos int
}

// parseMetadata takes from standard what the file does not say of its dialect.
func parseMetadata(text []byte, standard Dialect) (d description, err error) {
	var m metadata
	m.FormatInfo.Options = new(standard)
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &m); err != nil {
		return d, err
	}
	if len(m.DataInfo.Columns) == 0 {
		return d, errors.New("it lists no columns")
	}
	d.dialect, err = cmp.Or(m.FormatInfo.Options, &standard).resolve()
	if err != nil {
		return d, err
	}
	slices.SortStableFunc(m.DataInfo.Columns, func(a, b metadataColumn) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
	listed := map[string]bool{}
	for _, c := range m.DataInfo.Columns {
		if listed[c.Name] {
			return d, fmt.Errorf("it lists column %q twice", c.Name)
		}
		listed[c.Name] = true
		d.columns = append(d.columns, column{typed(c.Name, c.Type, c.Length, c.Precision, c.Scale), c.PrimaryKeyPos})
	}
	d.count, d.dataErrors = *cmp.Or(m.FileInfo.RecordCount, new(int64(-1))), m.FileInfo.ErrorCount
	d.began, d.ended = parseTimestamp(m.FileInfo.StartWriteTimestamp), parseTimestamp(m.FileInfo.EndWriteTimestamp)
	return d, nil
}

// parseTimestamp returns the zero Time for any text but a time in UTC.
func parseTimestamp(text string) time.Time {
	moment, _ := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(text, "Z"))
	return moment
}

// describe goes by a file's metadata file, or else by its Parquet schema, or else by the settings.
func (s *Source) describe(ctx context.Context, t *table, f *file) (description, error) {
	d := description{dialect: s.cfg.Dialect, count: -1}
	switch {
	case f.hasMetadata():
		return s.readMetadata(ctx, f)
	case formatOf(f.data.Name) == parquetFormat:
		r, err := s.openDescribed(ctx, f, d)
		if err != nil {
			return d, err
		}
		r.close()
		return r.description, nil
	case t.declared == nil:
		return d, source.Errorf(source.ErrUnreadable, "file %q has no metadata file, so its columns are not known; "+
			`turn on "Create metadata files in the target folder" and reload the table, or list its columns as `+"`types` under table-settings", f.dataPath())
	}
	if f.stamp != "" {
		for _, name := range s.cfg.HeaderColumns {
			d.columns = append(d.columns, column{Column: typed(s.cfg.HeaderPrefix+name, "STRING", 0, 0, 0)})
		}
	}
	d.columns = append(d.columns, t.declared...)
	return d, nil
}

func (s *Source) readMetadata(ctx context.Context, f *file) (description, error) {
	if f.metadata.Size > maxMetadataBytes {
		return description{}, source.Errorf(source.ErrUnreadable, "metadata file %q is larger than 4 MiB; %s", f.metadataPath(), damageRemedy)
	}
	text, err := s.store.Read(ctx, f.metadataPath())
	if err != nil {
		return description{}, storeFault(f.metadataPath(), err)
	}
	d, err := parseMetadata(text, s.cfg.Dialect)
	if err != nil {
		return d, source.Errorf(source.ErrUnreadable, "metadata file %q is damaged: %w; %s", f.metadataPath(), err, damageRemedy)
	}
	return d, nil
}
