package schemas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/schema"
)

// AddIDs gives a feed its schema ids, unless its records would break the consumers of
// the table's topic. Repinned says that the topic has records, and the table is pinned
// to it anew. Every error holds the table.
func (r Registrar) AddIDs(ctx context.Context, record *offsets.Table, f *feed.Feed, repinned bool) (err error) {
	format, published := f.Described.Format, record.ValueSchemaID != 0
	var differences []codec.Difference
	if published && f.HasRevisions(record) {
		differences, err = compareRevisions(record, f)
		if err != nil {
			return err
		}
	}
	if format.NeedsRegistry() {
		if err := r.verifyEvidence(ctx, record, f, repinned); err != nil {
			return holdFor(record, err)
		}
	}
	if format.KeyEncoding().NeedsRegistry() && f.Keyed() {
		f.KeyID, err = r.keyID(ctx, record, f)
		if err != nil {
			return err
		}
	}
	if published && !f.HasRevisions(record) {
		differences, err = r.compareStored(ctx, record, record.ValueSchemaID, f.Encoder.ValueSchema())
		if err != nil {
			return err
		}
	}
	rescaled := slices.DeleteFunc(slices.Clone(differences), func(d codec.Difference) bool { return !d.Rescaled })
	if len(rescaled) > 0 && !record.AcceptSchema {
		return fault.Holdf("%s, and consumers that read old events with the new schema would get wrong values. Once they use each event's own schema, "+
			"run %s; or undo the change; or %s", describe(rescaled), fault.Command("snapshot --accept-schema", record.Name), newTopicRemedy(record))
	}
	if format.Encoding.NeedsRegistry() {
		f.ValueID, err = r.valueID(ctx, record, f, differences)
	}
	return err
}

func newTopicRemedy(record *offsets.Table) string {
	return "give the table a new `topic` under table-settings and run " + fault.Command("offsets reset", record.Name)
}

func (r Registrar) valueID(ctx context.Context, record *offsets.Table, f *feed.Feed, differences []codec.Difference) (int, error) {
	subject := f.Topic + "-value"
	id, err := r.Register(ctx, &record.Schemas, subject, f.Encoder.ValueSchema())
	switch {
	case errors.Is(err, schema.ErrIncompatible) && record.Share.Shared():
		return 0, holdUnlikeOthers(record, subject)
	case errors.Is(err, schema.ErrIncompatible):
		return 0, fault.Holdf("%s, and the compatibility level of subject %s refuses that. Lower the level once consumers are ready; or undo the change; or %s",
			describe(differences), subject, newTopicRemedy(record))
	case err != nil:
		return 0, holdUnregistered(f, err)
	}
	return id, nil
}

func holdUnlikeOthers(record *offsets.Table, subject string) error {
	return fault.Holdf("subject %s has the schemas of all tables in topic %s, and its compatibility level refuses this table's. "+
		"Set the level to NONE if consumers read each record by its own schema; or %s", subject, record.Topic, newTopicRemedy(record))
}

// holdUnregistered adds the remedy for an invalid namespace, which a registry does not name.
func holdUnregistered(f *feed.Feed, err error) error {
	invalid := codec.CheckNamespace(f.Described.Format, f.Described.Topic)
	if invalid == nil || errors.Is(err, schema.ErrUnavailable) {
		return fault.Holdf("%w", err)
	}
	return fault.Holdf("%w. The likely cause is that %w", err, invalid)
}

// keyID never replaces an id, which is part of every key's bytes.
func (r Registrar) keyID(ctx context.Context, record *offsets.Table, f *feed.Feed) (int, error) {
	if record.KeySchemaID == 0 {
		id, err := r.Register(ctx, &record.Schemas, f.Topic+"-key", f.Encoder.KeySchema())
		switch {
		case errors.Is(err, schema.ErrIncompatible) && record.Share.Shared():
			return 0, holdUnlikeOthers(record, f.Topic+"-key")
		case errors.Is(err, schema.ErrIncompatible):
			return 0, fault.Holdf("subject %s-key has another key schema; delete that subject, or %s", f.Topic, newTopicRemedy(record))
		case err != nil:
			return 0, holdUnregistered(f, err)
		}
		return id, nil
	}
	if !codec.SelfDescribing(f.Described.Format) {
		return record.KeySchemaID, nil // compareRevisions has checked it
	}
	differences, err := r.compareStored(ctx, record, record.KeySchemaID, f.Encoder.KeySchema())
	if err == nil && len(differences) > 0 {
		err = fault.Holdf("in the key, %s; %s", describe(differences), feed.NewKeyRemedy(record))
	}
	return record.KeySchemaID, err
}

// compareStored returns how a schema differs from the one that an id stands for.
func (r Registrar) compareStored(ctx context.Context, record *offsets.Table, id int, wanted string) ([]codec.Difference, error) {
	if record.Schemas.Fingerprints[id] == codec.Fingerprint(wanted) {
		return nil, nil
	}
	stored, err := r.storedSchema(ctx, record, id)
	if err != nil {
		return nil, holdFor(record, err)
	}
	differences, err := codec.Compare(stored, wanted)
	if err != nil {
		return nil, fault.Holdf("%w; delete the topic and run %s", err, fault.Command("snapshot", record.Name))
	}
	return differences, nil
}

// compareRevisions is compareStored for the formats that the state describes.
// It also holds a table whose format or keys would change.
func compareRevisions(record *offsets.Table, f *feed.Feed) ([]codec.Difference, error) {
	last := feed.LastRevision(record)
	if was, is := formatFlags(last.Format), formatFlags(f.Described.Format); was != is {
		return nil, fault.Holdf("topic %s was written with %s, and the settings say %s; its consumers could not read both, so either undo the change, or %s",
			record.Topic, was, is, newTopicRemedy(record))
	}
	earlier, err := codec.NewEncoder(last)
	if err != nil {
		return nil, fault.Holdf("the stored description of topic %s is unusable (%w); delete the topic and run %s",
			record.Topic, err, fault.Command("snapshot", record.Name))
	}
	differences := f.Encoder.Differences(earlier)
	if f.Encoder.SameKeys(earlier) {
		return differences, nil
	}
	cause := "a setting of the format has changed"
	inKey := slices.DeleteFunc(differences, func(d codec.Difference) bool { return !f.InKey(d.Column) })
	if len(inKey) > 0 {
		cause = describe(inKey)
	}
	return nil, fault.Holdf("its keys would get other bytes, as %s; %s", cause, feed.NewKeyRemedy(record))
}

func formatFlags(format schema.Format) string {
	flags := "--format " + cmp.Or(string(format.Encoding), "avro")
	if format.Flatten.Enabled {
		flags += " --flatten"
	}
	if key := format.Key; key.Encoding != "" {
		flags += " and `key-format: " + string(key.Encoding) + "`"
	}
	if format.Key.Bare {
		flags += " and a bare key"
	}
	return flags
}

func describe(differences []codec.Difference) string {
	if len(differences) == 0 {
		return "its schema differs from those registered"
	}
	changes := make([]string, len(differences))
	for i, d := range differences {
		switch {
		case d.From == "":
			changes[i] = fmt.Sprintf("column %q was added", d.Column)
		case d.To == "":
			changes[i] = fmt.Sprintf("column %q was removed", d.Column)
		default:
			changes[i] = fmt.Sprintf("column %q changed from %s to %s", d.Column, d.From, d.To)
		}
	}
	return strings.Join(changes, ", ")
}
