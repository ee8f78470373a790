package selection

import (
	"strings"
	"unicode"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/offsets"
)

// Values returns what a template's placeholders stand for. A renamed table keeps its first
// name here, as its topic and its schemas do.
func (s *Selector) Values(record *offsets.Table) template.Values {
	schema, table := record.FirstParts()
	return template.Values{"prefix": s.opts.TopicPrefix, "database": s.database, "schema": schema, "table": table}
}

// expand fills in a topic or a record namespace. The names of the table become what they
// are in a topic that no setting names.
func (s *Selector) expand(text string, record *offsets.Table) string {
	if !strings.Contains(text, "{") {
		return text
	}
	parsed, _ := template.ParseTopic(text, template.OfTables()...) // the settings have been validated
	values := s.Values(record)
	ownPart := parsed.Expand(template.Values{"schema": values["schema"], "table": values["table"]})
	if !s.opts.DebeziumTopics && strings.ContainsFunc(ownPart, func(r rune) bool { return r > unicode.MaxASCII }) {
		return kafka.HashedTopicName(parsed.Expand(values))
	}
	return kafka.TopicName(parsed.Expand(values))
}
