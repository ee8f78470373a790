package feed

import (
	"cmp"
	"slices"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// checkUniqueness refuses a `key-uniqueness` that has no key to speak of, or that a published table cannot change to.
func (s *Shape) checkUniqueness(record *offsets.Table) error {
	published := record.ValueSchemaID != 0
	switch {
	case s.settings.LacksIndex() && len(s.settings.Key) == 0:
		return fault.Misconfiguredf("its `key-uniqueness` is %s, but it has no `key`; name the key's columns under table-settings", s.settings.KeyUniqueness)
	case published && record.SharedKey && !s.settings.SharesKey():
		return fault.Misconfiguredf("many rows share each key of topic %s, and the settings no longer say `key-uniqueness: shared`; %s", record.Topic, NewKeyRemedy(record))
	case published && !record.SharedKey && s.settings.SharesKey():
		return fault.Misconfiguredf("each key of topic %s stands for one row, and the settings now say `key-uniqueness: shared`; %s", record.Topic, NewKeyRemedy(record))
	}
	return nil
}

// chooseIdentity finds what tells the rows apart, once the key is known.
func (s *Shape) chooseIdentity(key []string, record *offsets.Table) error {
	if s.settings.SharesKey() {
		return s.chooseOwnKey(record)
	}
	if len(key) == 0 {
		return nil
	}
	switch indexes := IndexesOver(&s.Capture, key); {
	case len(indexes) > 0:
		s.identifyBy(&indexes[0])
	case s.settings.KeyUniqueness == selection.Vouched:
		s.identifyBy(&source.Key{Columns: key, Ordered: true})
		s.Capture.Vouched = true
	default:
		return fault.Holdf("its key %q is not a unique index of published columns, so two rows could share a key; create that index, "+
			"or under table-settings choose another `key`, or set `key-uniqueness` to vouched or shared", key)
	}
	return nil
}

// chooseOwnKey identifies the rows that share a key by the table's best index, if it has one.
func (s *Shape) chooseOwnKey(record *offsets.Table) error {
	usable := slices.DeleteFunc(slices.Clone(s.Capture.Keys), func(key source.Key) bool { return key.Nullable })
	published := record.ValueSchemaID != 0
	if published {
		usable = IndexesOver(&s.Capture, KeyNames(record.Identity))
	}
	switch {
	case len(usable) > 0:
		s.identifyBy(&usable[0])
	case published && len(record.Identity) > 0:
		return fault.Holdf("the rows that share a key are told apart by columns %q, which are no longer a unique index of published, unmasked columns; %s",
			KeyNames(record.Identity), NewKeyRemedy(record))
	default:
		s.Capture.Warnings = append(slices.Clone(s.Capture.Warnings), "many rows share each key, and no unique index of published, unmasked columns "+
			"told them apart when the topic began, so replay keeps a log of the table's events and audit skips it")
	}
	if published {
		s.Identity = record.Identity
	} else if s.Index != nil {
		s.Identity = s.keyColumns(s.Index.Columns)
	}
	return nil
}

func (s *Shape) identifyBy(index *source.Key) { s.Index, s.Capture.Key = index, index.Columns }

// SharesKey reports whether many rows may have the same key.
func (s *Shape) SharesKey() bool { return s.settings.SharesKey() }

// IdentifiesRows reports whether each event can be tied to one row.
func (s *Shape) IdentifiesRows() bool { return s.Keyed() && !s.SharesKey() || len(s.Identity) > 0 }

// TrustsIndex reports whether rows are told apart by a unique index that can be dropped while the capture exists.
func (s *Shape) TrustsIndex() bool {
	return s.IdentifiesRows() && !s.Capture.Vouched && !Protected(&s.Capture, s.Capture.Key)
}

// withKeyFormat returns a pipeline's format as it is for this table. It has one form for
// keys that are the same, and no setting that does not apply to them.
func (s *Shape) withKeyFormat(format schema.Format) schema.Format {
	key := schema.KeyFormat{Encoding: cmp.Or(s.settings.KeyFormat, format.Key.Encoding), Bare: format.Key.Bare, Shared: s.SharesKey()}
	if s.settings.BareKey != nil {
		key.Bare = *s.settings.BareKey
	}
	key.Bare = key.IsBare()
	if key.Encoding == format.Encoding.OwnKeys() {
		key.Encoding = ""
	}
	format.Key = key
	if !s.Keyed() && s.settings.Outbox == nil {
		format.Key = schema.KeyFormat{}
	}
	if format.KeyEncoding() != schema.DebeziumJSONKey {
		format.Debezium.NoKeySchemas, format.Debezium.NumericKeyDecimals = false, false
	}
	return format
}
