package config

import (
	"errors"

	"go.yaml.in/yaml/v3"

	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/schema"
)

// mostRoutes keeps a table's record far below the largest that Kafka takes.
const mostRoutes = 2000

// outboxField reads a table's `outbox`.
func outboxField(target **schema.Outbox) field {
	return field{"outbox", func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode {
			return errors.New("expected the outbox's settings; write `outbox: {}` for the defaults")
		}
		outbox := new(schema.Outbox)
		var fields []field
		for _, setting := range outboxSettings(outbox) {
			fields = append(fields, setting.field)
		}
		if err := readFields(node, fields); err != nil {
			return err
		}
		*target = outbox
		return outbox.Validate()
	}}
}

// outboxSettings declares the keys under `outbox`.
func outboxSettings(o *schema.Outbox) []tableSetting {
	return []tableSetting{
		{valueField("id", text(&o.ID, "column")), "column for the header id (default: id)"},
		{valueField("key", text(&o.Key, "column")), "column for the message's key (default: aggregateid)"},
		{valueField("payload", text(&o.Payload, "column")), "column for the message's value (default: payload)"},
		{valueField("route-by", text(&o.RouteBy, "column")), "column whose value is {route} in the topic (default: aggregatetype)"},
		{templateField("topic", &o.Topic, template.CheckRoute), "topic of a message, which may have {route} and a table's placeholders (default: outbox.event.{route})"},
		{valueField("timestamp", text(&o.Timestamp, "column")), "column for the record's timestamp (default: the time of publishing)"},
		{valueField("extra", &list{target: &o.Extra}), "more columns, each as COLUMN:PLACE or COLUMN:PLACE:NAME; the place is header, envelope or partition"},
		{valueField("value-format", choice(&o.ValueFormat, []option[string]{{"string", "string"}, {"binary", "binary"}})),
			"string or binary, to write the payload as it is (default: as --format writes a value)"},
		{valueField("expand-json", toggle(&o.ExpandJSON)), "write a payload that is a JSON object as a struct, not as a string"},
		{valueField("keep-json-nulls", toggle(&o.KeepJSONNulls)), "with expand-json, keep the members of the payload that are null"},
		{valueField("empty-as-tombstone", toggle(&o.EmptyAsTombstone)), "write a tombstone for a payload that is NULL or blank"},
		{valueField("old-rows", toggle(&o.OldRows)), "first send the rows that the table has when it starts, whatever --snapshot says"},
		{valueField("max-routes", count(&o.MaxRoutes, 1, mostRoutes)), "most topics to which the table may send (default: 100)"},
	}
}
