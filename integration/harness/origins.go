package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// OriginField is the field in which a key of a shared topic has its origin by default.
const OriginField = "__dbz__physicalTableIdentifier"

// ShareTopic makes Topic, Events and TableLog look for some tables in one topic. It returns
// the table-settings, in YAML, that publish them there.
func (e *Env) ShareTopic(topic string, tables ...string) string {
	if e.sharedTopics == nil {
		e.sharedTopics = map[string]string{}
	}
	entries := make([]string, len(tables))
	for i, table := range tables {
		e.sharedTopics[table] = topic
		entries[i] = fmt.Sprintf("%q: {topic: %s, shared-topic: true}", table, topic)
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// TableID returns how the state and requests name a table.
func (e *Env) TableID(table string) string {
	if e.sharedTopics[table] == "" {
		return e.Topic(table)
	}
	return e.Topic(table) + "/" + e.Origin(table)
}

// TableLog is Log for a table's own records. In a shared topic each key must have the
// table's origin, and is returned without it.
func (e *Env) TableLog(table string) []Event {
	e.t.Helper()
	if e.sharedTopics[table] == "" {
		return e.Log(e.Topic(table))
	}
	origin := e.Origin(table)
	log := e.log(e.Topic(table), func(record *kgo.Record) bool {
		return slices.ContainsFunc(record.Headers, func(h kgo.RecordHeader) bool { return h.Key == "ctcast.origin" && string(h.Value) == origin })
	})
	for _, event := range log {
		if event.Key != nil && event.Key.Text(OriginField) != origin {
			e.t.Fatalf("a record of %s has the key %s", origin, event.Key)
		}
		delete(event.Key, OriginField)
	}
	return log
}
