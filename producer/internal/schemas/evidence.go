package schemas

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/schema"
)

// verifyEvidence verifies the ids of a table that is getting a feed, and gathers the
// evidence for those that its topic has and its record lacks.
func (r Registrar) verifyEvidence(ctx context.Context, record *offsets.Table, f *feed.Feed, repinned bool) error {
	if err := r.CheckIDs(ctx, record); err != nil {
		return err
	}
	pinned := record.KeySchemaID != 0 || record.ValueSchemaID != 0 || record.Seam != nil
	inherits := (repinned || pinned) && record.Schemas.Fingerprints == nil
	if inherits {
		if err := r.inherit(ctx, record, f); err != nil {
			return err
		}
	}
	// A topic that is pinned anew may be ahead of the record.
	if !inherits && !repinned || !f.Described.Format.Encoding.NeedsRegistry() {
		return nil
	}
	// A subject that is gone, or closed to this login, leaves those ids to Schemas.Inherited.
	versions, err := Versions(ctx, r.registry, f.Topic+"-value")
	if errors.Is(err, schema.ErrUnavailable) {
		return err
	}
	for id, text := range versions {
		if record.Schemas.Fingerprints[id] == "" && (inherits || id > record.ValueSchemaID) {
			addFingerprint(&record.Schemas, id, codec.Fingerprint(text))
		}
	}
	return nil
}

// inherit takes the registry's word for a record's ids, where all else in the record agrees.
func (r Registrar) inherit(ctx context.Context, record *offsets.Table, f *feed.Feed) error {
	record.Schemas.Inherited = codec.Namespace(f.Encoder.ValueSchema())
	if id := record.ValueSchemaID; id != 0 && f.Described.Format.Encoding.NeedsRegistry() {
		text, err := r.storedSchema(ctx, record, id)
		if err != nil {
			return err
		}
		addFingerprint(&record.Schemas, id, codec.Fingerprint(text))
	}
	id := record.KeySchemaID
	if id == 0 {
		return nil
	}
	text, err := r.registry.Schema(ctx, id)
	switch {
	case err != nil:
	case codec.SelfDescribing(f.Described.Format):
		err = codec.CheckSchema(record, id, text)
	case KeyForm(text) != KeyForm(f.Encoder.KeySchema()):
		// The id may be a connector's, whose schema has other names and defaults.
		err = codec.OtherSchema(record.Topic, id, text)
	}
	addFingerprint(&record.Schemas, id, codec.Fingerprint(text))
	return err
}

// KeyForm sums up a key schema without its defaults and record names, on which no value depends.
func KeyForm(text string) string {
	var key struct {
		Fields []struct {
			Name string
			Type typeForm
		}
	}
	if json.Unmarshal([]byte(text), &key) == nil && key.Fields != nil {
		return fmt.Sprint(key.Fields)
	}
	var bare typeForm
	if json.Unmarshal([]byte(text), &bare) != nil {
		return "not a schema"
	}
	return "a bare " + string(bare)
}

// typeForm is an Avro type with what Kafka Connect makes of it.
type typeForm string

func (f *typeForm) UnmarshalJSON(data []byte) error {
	var union []typeForm
	var annotated struct {
		Type    string
		Meaning string `json:"connect.name"`
		Scale   json.Number
	}
	if json.Unmarshal(data, &annotated.Type) == nil || json.Unmarshal(data, &annotated) == nil {
		*f = typeForm(strings.TrimSpace(annotated.Type + " " + annotated.Meaning + " " + annotated.Scale.String()))
		return nil
	}
	err := json.Unmarshal(data, &union)
	*f = typeForm(fmt.Sprint(union))
	return err
}
