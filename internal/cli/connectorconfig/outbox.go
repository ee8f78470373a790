package connectorconfig

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// outboxSettings is `outbox` in table-settings, whose defaults are EventRouter's.
type outboxSettings struct {
	ID               string   `yaml:"id,omitempty"`
	Key              string   `yaml:"key,omitempty"`
	Payload          string   `yaml:"payload,omitempty"`
	RouteBy          string   `yaml:"route-by,omitempty"`
	Timestamp        string   `yaml:"timestamp,omitempty"`
	Topic            string   `yaml:"topic,omitempty"`
	Extra            []string `yaml:"extra,omitempty"`
	ValueFormat      string   `yaml:"value-format,omitempty"`
	ExpandJSON       bool     `yaml:"expand-json,omitempty"`
	KeepJSONNulls    bool     `yaml:"keep-json-nulls,omitempty"`
	EmptyAsTombstone bool     `yaml:"empty-as-tombstone,omitempty"`
}

// writes reports whether a column's values are in the messages.
func (o *outboxSettings) writes(column string) bool {
	isPlaced := func(placement string) bool { return strings.HasPrefix(placement, column+":") }
	parts := []string{cmp.Or(o.ID, "id"), cmp.Or(o.Key, "aggregateid"), cmp.Or(o.Payload, "payload")}
	return slices.Contains(parts, column) || slices.ContainsFunc(o.Extra, isPlaced)
}

// wholeRoute is a route.topic.regex whose one group has the whole value.
var wholeRoute = regexp.MustCompile(`^\^?\((?:\?<(\w+)>)?\.[*+]\)\$?$`)

func (x transform) outbox() func(*record) {
	c := x.connector
	o := &outboxSettings{
		ID: x.get("table.field.event.id"), Key: x.get("table.field.event.key"), Payload: x.get("table.field.event.payload"),
		RouteBy: x.get("route.by.field"), Timestamp: x.get("table.field.event.timestamp"), Topic: x.outboxTopic(),
		Extra: splitList(x.get("table.fields.additional.placement")), ValueFormat: x.valueFormat,
		ExpandJSON: x.flag("table.expand.json.payload", false), EmptyAsTombstone: x.flag("route.tombstone.on.empty.payload", false),
	}
	o.KeepJSONNulls = c.choice(x.name+".table.json.payload.null.behavior", "ignore", "optional_bytes") != "ignore" && o.ExpandJSON
	hasEnvelope := strings.Contains(strings.ToLower(strings.Join(o.Extra, ",")), ":envelope")
	for _, option := range []struct {
		name, harmless, effect string
		applies                bool
	}{
		{"table.field.event.schema.version", "", "the envelope's schema has no version from the row", hasEnvelope},
		{"table.json.payload.empty.array.behavior", "ignore", "an empty array is left out of an expanded payload", o.ExpandJSON},
		{"tracing.span.context.field", "", "no tracing headers are written", true},
	} {
		value := strings.ToLower(x.get(option.name))
		if value != "" && value != option.harmless && option.applies {
			x.needConsent(x.name+"."+option.name, option.effect)
		}
	}
	if strings.EqualFold(x.get("table.op.invalid.behavior"), "fatal") {
		x.note(x.name+".table.op.invalid.behavior", "an update of an outbox row is skipped with a warning, and stops nothing")
	}
	if c.legacy() {
		x.compareLegacyOutbox(o)
	}
	x.ignore("table.field.event.type", "table.field.additional.missing", "tracing.")
	return func(r *record) {
		if !r.side && !r.flattened && r.outbox == nil {
			*r = record{outbox: o, skipped: r.skipped}
		}
	}
}

func (x transform) outboxTopic() string {
	group, topic := "routedByValue", x.replacement("route.topic.replacement")
	if regex := x.get("route.topic.regex"); regex != "" {
		match := wholeRoute.FindStringSubmatch(regex)
		if match == nil {
			x.connector.fail("%s.route.topic.regex takes a part of the route's value, and ctcast's {route} is all of it; "+
				"route by a column that has just that part, with --set", shownName(x.name))
			return ""
		}
		group = match[1]
	}
	return strings.NewReplacer("${"+group+"}", "{route}", "$0", "{route}", "$1", "{route}").Replace(topic)
}
