package audit

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// shape is a table as the pipeline publishes it. It comes from the stored state
// and the registry, so an audit needs none of the pipeline's settings.
type shape struct {
	columns []source.Column
	// key holds the indexes of the row key's columns.
	key     []int
	keyID   int
	encoder *codec.Encoder
	hasher  *hasher
}

func newShape(ctx context.Context, records *codec.Reader, record *offsets.Table, captured []source.Column) (*shape, error) {
	columns, err := publishedColumns(ctx, records, record, captured)
	if err != nil {
		return nil, err
	}
	s := &shape{columns: columns, keyID: record.KeySchemaID, hasher: newHasher()}
	table := schema.Table{Topic: record.Topic, Columns: columns, Fields: record.Fields, Mapping: record.Mapping.Version}
	table.Origin, table.OriginField = record.Share.Origin, record.Share.Field
	for _, part := range record.Key {
		i := columnIndex(columns, part.Column)
		table.Key = append(table.Key, schema.KeyField{Column: i, Nullable: part.Nullable})
	}
	if last := len(record.Revisions) - 1; last >= 0 {
		table = record.Revisions[last].Table()
	}
	s.encoder, err = codec.NewEncoder(table)
	if err != nil {
		return nil, err
	}
	s.key = s.encoder.RowKeyColumns()
	return s, nil
}

// publishedColumns reads the topic's present schema, which must be that of the captured columns.
func publishedColumns(ctx context.Context, records *codec.Reader, record *offsets.Table, captured []source.Column) ([]source.Column, error) {
	_, published, err := records.Columns(ctx, record.KeySchemaID, record.ValueSchemaID)
	if err != nil {
		return nil, err
	}
	columns := make([]source.Column, len(published))
	for i, column := range published {
		columns[i] = column.Column
	}
	sameType := func(inTopic, inTable source.Column) bool {
		asMillis := inTopic.Kind == source.Millis && inTable.Kind == source.DateTime && inTable.Scale <= inTopic.Scale
		return inTopic.Name == inTable.Name && (inTopic.Kind == inTable.Kind || asMillis)
	}
	if !slices.EqualFunc(columns, captured, sameType) {
		return nil, incompletef("its columns have changed, and the pipeline has not published the change; let it run, and see `ctcast offsets show`")
	}
	return columns, nil
}

func columnIndex(columns []source.Column, name string) int {
	return slices.IndexFunc(columns, func(c source.Column) bool { return c.Name == name })
}

// identify returns the key of a row as the topic has it, and the row's digest.
func (s *shape) identify(row source.Row) (key []byte, d digest, err error) {
	key, err = s.encoder.AppendRowKey(nil, s.keyID, row)
	if err != nil {
		return nil, nil, incompletef("a row's key is none that the topic can have: %w", err)
	}
	d = make(digest, 0, len(row)*hashBytes)
	for i, value := range row {
		d = s.hasher.append(d, s.columns[i].Kind, value)
	}
	return key, d, nil
}

// identifySource is identify for a row of the source, which it alters.
func (s *shape) identifySource(row source.Row) (key []byte, d digest, err error) {
	for i := range row {
		if !slices.Contains(s.key, i) {
			row[i] = asPublished(s.columns[i], row[i])
		}
	}
	return s.identify(row)
}

// digestImage takes an image of any version of the schema. A column that came
// later is NULL, as it is to a consumer, and so counts as whatever is written for that.
func (s *shape) digestImage(columns []schema.Column, image source.Row) digest {
	if image == nil {
		return nil
	}
	d := make(digest, 0, len(s.columns)*hashBytes)
	for place, wanted := range s.columns {
		i := place
		if i >= len(columns) || columns[i].Name != wanted.Name {
			i = slices.IndexFunc(columns, func(c schema.Column) bool { return c.Name == wanted.Name })
		}
		if i < 0 {
			d = s.hasher.append(d, wanted.Kind, s.encoder.WrittenForNull(place))
		} else {
			d = s.hasher.append(d, columns[i].Kind, asPublishedNow(wanted, columns[i].Kind, image[i]))
		}
	}
	return d
}

// asPublishedNow cuts a time that was published before --time-precision micros.
func asPublishedNow(column source.Column, kind source.Kind, v source.Value) source.Value {
	if kind == source.Time || kind == source.DateTime {
		return asPublished(column, v)
	}
	return v
}

// keyRows decodes keys into rows of full width. It leaves out another producer's.
func (s *shape) keyRows(keys [][]byte) []source.Row {
	var rows []source.Row
	for _, key := range keys {
		if row, err := s.encoder.DecodeRowKey(key, s.keyID); err == nil {
			rows = append(rows, row)
		}
	}
	return rows
}

func (s *shape) describeKey(key []byte) []KeyPart {
	row, err := s.encoder.DecodeRowKey(key, s.keyID)
	if err != nil {
		return []KeyPart{{Column: "(key of another schema)", Value: "0x" + hex.EncodeToString(key)}}
	}
	parts := make([]KeyPart, len(s.key))
	for i, column := range s.key {
		parts[i] = KeyPart{Column: s.columns[column].Name, Value: schema.Column{Column: s.columns[column]}.Format(row[column])}
	}
	return parts
}

func (s *shape) difference(key []byte, want, got digest) Difference {
	switch {
	case len(got) == 0:
		return Difference{Kind: Missing, encodedKey: key}
	case got.isDoubled():
		return Difference{Kind: Duplicate, encodedKey: key}
	case len(want) == 0:
		return Difference{Kind: Extra, encodedKey: key}
	}
	d := Difference{Kind: Different, encodedKey: key}
	for _, column := range want.differing(got) {
		d.Columns = append(d.Columns, s.columns[column].Name)
	}
	return d
}
