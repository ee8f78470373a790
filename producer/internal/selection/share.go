package selection

import (
	"cmp"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
)

// The defaults are those of Debezium's ByLogicalTableRouter.
const (
	defaultOrigin      = "{prefix}.{database}.{schema}.{table}"
	legacyOrigin       = "{prefix}.{schema}.{table}"
	defaultOriginField = "__dbz__physicalTableIdentifier"
)

// NoOriginField is the OriginField of keys that have no origin.
const NoOriginField = "none"

// mergeShare decides the settings of a shared topic.
func (s *Settings) mergeShare(entries []entry) {
	s.SharedTopic = decide(s, entries, "shared-topic", func(e entry) *bool { return e.SharedTopic }).SharedTopic
	s.Origin = decide(s, entries, "origin", func(e entry) string { return e.Origin }).Origin
	s.OriginField = decide(s, entries, "origin-field", func(e entry) string { return e.OriginField }).OriginField
	if s.Conflict == nil && s.SharedTopic == nil && s.Origin+s.OriginField != "" {
		s.Conflict = fault.Misconfiguredf("`origin` and `origin-field` apply only to a shared topic; add `shared-topic: true` under table-settings, or remove them")
	}
}

// Share returns the part of its topic that some settings give a table.
func (s *Selector) Share(record *offsets.Table, settings Settings) offsets.Share {
	if settings.SharedTopic == nil || !*settings.SharedTopic {
		return offsets.Share{}
	}
	values := s.Values(record)
	if s.opts.DebeziumTopics {
		// Debezium takes the origin from the name that the topic would have had.
		for placeholder, name := range values {
			values[placeholder] = kafka.TopicName(name)
		}
	}
	standard := defaultOrigin
	if s.opts.TopicsOmitDatabase {
		standard = legacyOrigin
	}
	origin, _ := template.Parse(cmp.Or(settings.Origin, standard), template.OfTables()...) // the settings have been validated
	share := offsets.Share{Origin: origin.Expand(values), Field: cmp.Or(settings.OriginField, defaultOriginField)}
	if share.Field == NoOriginField {
		share.Field = ""
	}
	return share
}
