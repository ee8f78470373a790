package codec

import (
	"context"
	"encoding/json"
	"math"
	"strings"
	"sync"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/schema"
)

// avroReaders reads Avro messages, each by the schema with which it was written.
// It is safe for concurrent use.
type avroReaders struct {
	schemas schema.Schemas
	mutex   sync.Mutex
	byID    map[int]avroReader
}

func newAvroReaders(schemas schema.Schemas) *avroReaders {
	return &avroReaders{schemas: schemas, byID: map[int]avroReader{}}
}

func (r *avroReaders) read(ctx context.Context, message []byte) (payload, error) {
	id, data, err := avro.SplitFrame(message)
	if err != nil {
		return nil, foreignf("it %w", err)
	}
	reader, err := r.readerOf(ctx, id)
	if err != nil {
		return nil, err
	}
	return reader.payload(data)
}

func (r *avroReaders) readerOf(ctx context.Context, id int) (avroReader, error) {
	r.mutex.Lock()
	reader := r.byID[id]
	r.mutex.Unlock()
	if reader != nil {
		return reader, nil
	}
	text, err := r.schemas.Schema(ctx, id)
	if err != nil {
		return nil, err
	}
	reader, err = newAvroReader(text)
	if err != nil {
		return nil, err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.byID[id] = reader
	return reader, nil
}

// avroReader reads a value of one Avro type, and gives a union as its branch's
// value. It looks only at the type's structure. goavro cannot do this job, as it
// refuses some of the names and defaults in Debezium's schemas.
type avroReader func(*avro.Wire) any

func newAvroReader(text string) (avroReader, error) {
	if avro.NestsTooDeeply(text) {
		return nil, foreignf("its schema %w", avro.ErrTooDeep)
	}
	var root avro.SchemaNode
	if err := json.Unmarshal([]byte(text), &root); err != nil {
		return nil, foreignf("its schema is not Avro")
	}
	return avroTypes{
		"null":    func(*avro.Wire) any { return nil },
		"boolean": func(w *avro.Wire) any { return w.Fixed(1) != 0 },
		"int":     func(w *avro.Wire) any { return w.Int() },
		"long":    func(w *avro.Wire) any { return w.Long() },
		"float":   func(w *avro.Wire) any { return float64(math.Float32frombits(uint32(w.Fixed(4)))) },
		"double":  func(w *avro.Wire) any { return math.Float64frombits(w.Fixed(8)) },
		"bytes":   func(w *avro.Wire) any { return w.Bytes() },
		"string":  func(w *avro.Wire) any { return w.Text() },
	}.reader(&root)
}

func (read avroReader) payload(data []byte) (payload, error) {
	w := avro.Wire{Data: data}
	fields, _ := read(&w).(map[string]any)
	if rest, err := w.Rest(); err != nil || len(rest) > 0 || fields == nil {
		return nil, foreignf("it %w", avro.ErrDamaged)
	}
	return fields, nil
}

// avroTypes are the primitives and the records defined so far, by their short names.
type avroTypes map[string]avroReader

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (known avroTypes) reader(n *avro.SchemaNode) (avroReader, error) {
	switch {
	case n.Branches != nil:
		return known.union(n.Branches)
	case n.Type == "record":
		return known.record(n)
	case n.Type == "array" && n.Items != nil:
		return known.array(n.Items)
	case known[shortName(n.Type)] == nil:
		return nil, foreignf("its schema is not one of a row or an envelope")
	}
	return known[shortName(n.Type)], nil
}

func (known avroTypes) union(branches []avro.SchemaNode) (_ avroReader, err error) {
	readers := make([]avroReader, len(branches))
	for i := 0; err == nil && i < len(branches); i++ {
		readers[i], err = known.reader(&branches[i])
	}
	return func(w *avro.Wire) any {
		if branch := w.Long(); 0 <= branch && branch < int64(len(readers)) {
			return readers[branch](w)
		}
		w.Fail()
		return nil
	}, err
}

func (known avroTypes) array(item *avro.SchemaNode) (avroReader, error) {
	readItem, err := known.reader(item)
	return func(w *avro.Wire) any {
		items := []any{}
		for range w.Items() {
			items = append(items, readItem(w))
		}
		return items
	}, err
}

func (known avroTypes) record(n *avro.SchemaNode) (_ avroReader, err error) {
	readers := make([]avroReader, len(n.Fields))
	for i := 0; err == nil && i < len(readers); i++ {
		readers[i], err = known.reader(&n.Fields[i].Type)
	}
	read := func(w *avro.Wire) any {
		fields, unread := make(map[string]any, len(readers)), len(w.Data)
		for i := 0; i < len(readers) && !w.Damaged; i++ {
			fields[n.Fields[i].Name] = readers[i](w)
		}
		// A record that takes no bytes counts as damage, because nesting such records multiplies
		// the work without limit.
		if len(w.Data) == unread {
			w.Fail()
		}
		return fields
	}
	known[shortName(n.Name)] = read
	return read, err
}
