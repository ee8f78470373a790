package codec

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/ctcast/ctcast/internal/format/avro"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// Decoder makes a Reader for each of a pipeline's tables. It keeps them, so that their
// schemas are fetched only once. It is safe for concurrent use.
type Decoder struct {
	registry schema.Schemas
	mutex    sync.Mutex
	// readers are by the table's ID.
	readers map[string]*Reader
	// messages reads the keys and values of outboxes.
	messages *avroReaders
}

// NewDecoder returns a decoder that fetches schemas from a registry.
func NewDecoder(registry schema.Schemas) *Decoder {
	return &Decoder{registry: registry, readers: map[string]*Reader{}, messages: newAvroReaders(registry)}
}

// Reload reads a table's record from the state again. It returns the first version that
// satisfies enough, or else the newest. It returns nil if the state no longer has the
// table.
type Reload func(ctx context.Context, enough func(*offsets.Table) bool) (*offsets.Table, error)

// Reader returns the reader of a table's topic. It calls reload when it meets a
// revision or a schema id that the record does not have.
func (d *Decoder) Reader(record *offsets.Table, reload Reload) (*Reader, error) {
	described := &offsets.Table{
		Topic: record.Topic, Share: record.Share, Columns: record.Columns, Fields: record.Fields, Key: record.Key,
		KeySchemaID: record.KeySchemaID, ValueSchemaID: record.ValueSchemaID, Schemas: record.Schemas, Revisions: record.Revisions,
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	// In a topic that was created again, an id or a revision may have another meaning.
	if kept := d.readers[record.ID()]; kept != nil && reflect.DeepEqual(kept.schemas.record, described) {
		return kept, nil
	}
	schemas := &topicSchemas{registry: d.registry, record: described, reload: reload, verified: map[int]bool{}}
	r := &Reader{schemas: schemas, native: schema.NewDecoder(schemas), avro: newAvroReaders(schemas), reload: reload, claim: NewClaim(record.Share)}
	if err := r.learn(record.Revisions); err != nil {
		return nil, err
	}
	d.readers[record.ID()] = r
	return r, nil
}

func foreignf(format string, args ...any) error {
	return fmt.Errorf("%w: %w", schema.ErrForeign, fmt.Errorf(format, args...))
}

// topicSchemas gives out only the schemas with which one topic was written.
type topicSchemas struct {
	registry schema.Schemas
	record   *offsets.Table
	reload   Reload

	mutex    sync.Mutex
	verified map[int]bool
}

// Schema implements schema.Schemas.
func (s *topicSchemas) Schema(ctx context.Context, id int) (string, error) {
	text, err := s.registry.Schema(ctx, id)
	if err != nil {
		return "", err
	}
	if fault := CheckSchema(s.record, id, text); fault != nil {
		newer, err := s.reload(ctx, func(record *offsets.Table) bool {
			return record.Schemas.Fingerprints[id] != "" || CheckSchema(record, id, text) == nil
		})
		if err != nil {
			return "", err
		}
		if newer != nil {
			fault = CheckSchema(newer, id, text)
		}
		if fault != nil {
			return "", fault
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.verified[id] = true
	return text, nil
}

// verify checks a schema that ctcast does not need for decoding, but other consumers do.
func (s *topicSchemas) verify(ctx context.Context, id int) error {
	s.mutex.Lock()
	verified := s.verified[id]
	s.mutex.Unlock()
	if verified {
		return nil
	}
	_, err := s.Schema(ctx, id)
	return err
}

// verifyFrame checks the schema that a message names. It accepts a message without a
// schema id, which the decoder refuses later.
func (s *topicSchemas) verifyFrame(ctx context.Context, message []byte) error {
	if id, _, err := avro.SplitFrame(message); err == nil {
		return s.verify(ctx, id)
	}
	return nil
}
