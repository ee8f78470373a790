package schema

import (
	"encoding/json"
	"math"
	"strings"
)

// avroReader reads one type by its structure alone, and looks through unions.
// goavro refuses some of the names and defaults in Debezium's schemas.
type avroReader func(*wire) any

func newAvroReader(text string) (avroReader, error) {
	if nestsTooDeeply(text) {
		return nil, foreignf("its schema %w", errTooDeep)
	}
	var root schemaNode
	if err := json.Unmarshal([]byte(text), &root); err != nil || root.Type != "record" {
		return nil, foreignf("its schema is not an Avro record")
	}
	return avroTypes{
		"null":    func(*wire) any { return nil },
		"boolean": func(w *wire) any { return w.fixed(1) != 0 },
		"int":     func(w *wire) any { return w.int() },
		"long":    func(w *wire) any { return w.long() },
		"float":   func(w *wire) any { return float64(math.Float32frombits(uint32(w.fixed(4)))) },
		"double":  func(w *wire) any { return math.Float64frombits(w.fixed(8)) },
		"bytes":   func(w *wire) any { return w.bytes() },
		"string":  func(w *wire) any { return w.text() },
	}.reader(&root)
}

func (read avroReader) payload(data []byte) (payload, error) {
	w := wire{data: data}
	fields, _ := read(&w).(map[string]any)
	if rest, err := w.rest(); err != nil || len(rest) > 0 || fields == nil {
		return nil, foreignf("it %w", errDamaged)
	}
	return fields, nil
}

// avroTypes are the primitives and the records defined so far, by their short names.
type avroTypes map[string]avroReader

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func (known avroTypes) reader(n *schemaNode) (avroReader, error) {
	switch {
	case n.branches != nil:
		return known.union(n.branches)
	case n.Type == "record":
		return known.record(n)
	case known[shortName(n.Type)] == nil:
		return nil, foreignf("its schema is not one of a row or an envelope")
	}
	return known[shortName(n.Type)], nil
}

func (known avroTypes) union(branches []schemaNode) (_ avroReader, err error) {
	readers := make([]avroReader, len(branches))
	for i := 0; err == nil && i < len(branches); i++ {
		readers[i], err = known.reader(&branches[i])
	}
	return func(w *wire) any {
		if branch := w.long(); 0 <= branch && branch < int64(len(readers)) {
			return readers[branch](w)
		}
		w.fail()
		return nil
	}, err
}

func (known avroTypes) record(n *schemaNode) (_ avroReader, err error) {
	readers := make([]avroReader, len(n.Fields))
	for i := 0; err == nil && i < len(readers); i++ {
		readers[i], err = known.reader(&n.Fields[i].Type)
	}
	read := func(w *wire) any {
		fields, unread := make(map[string]any, len(readers)), len(w.data)
		for i := 0; i < len(readers) && !w.damaged; i++ {
			fields[n.Fields[i].Name] = readers[i](w)
		}
		// Records that take no bytes could nest into endless work.
		if len(w.data) == unread {
			w.fail()
		}
		return fields
	}
	known[shortName(n.Name)] = read
	return read, err
}
