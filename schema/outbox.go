package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Outbox says how the rows that are inserted into a table become messages. A zero
// field has the default of Debezium's EventRouter; docs/consume/outbox.md describes each.
type Outbox struct {
	// These name columns. Without Timestamp, a message has the time at which it is published.
	ID        string `json:"id"`
	Key       string `json:"key"`
	Payload   string `json:"payload"`
	RouteBy   string `json:"route_by"`
	Timestamp string `json:"timestamp,omitempty"`
	// Topic is a template, in which {route} stands for the value of RouteBy.
	Topic string `json:"topic"`
	// Extra puts more columns into a message. Write each as COLUMN:PLACE or COLUMN:PLACE:NAME.
	Extra []string `json:"extra,omitempty"`
	// ValueFormat is "string" or "binary". By default values follow the pipeline's format.
	ValueFormat string `json:"value_format,omitempty"`
	// ExpandJSON writes a payload that is a JSON object as a struct, which lacks the
	// object's nulls unless KeepJSONNulls is set.
	ExpandJSON    bool `json:"expand_json,omitempty"`
	KeepJSONNulls bool `json:"keep_json_nulls,omitempty"`
	// EmptyAsTombstone writes no value for a payload that is NULL or blank.
	EmptyAsTombstone bool `json:"empty_as_tombstone,omitempty"`

	// The last two are not stored, as they change no message. MaxRoutes limits the number
	// of topics. OldRows has the rows sent that the table has when it first starts.
	MaxRoutes int  `json:"-"`
	OldRows   bool `json:"-"`
}

// WithDefaults fills in the fields that are zero.
func (o Outbox) WithDefaults() Outbox {
	o.ID = cmp.Or(o.ID, "id")
	o.Key = cmp.Or(o.Key, "aggregateid")
	o.Payload = cmp.Or(o.Payload, "payload")
	o.RouteBy = cmp.Or(o.RouteBy, "aggregatetype")
	o.Topic = cmp.Or(o.Topic, "outbox.event.{route}")
	o.MaxRoutes = cmp.Or(o.MaxRoutes, 100)
	return o
}

// Placement is one item of Outbox.Extra.
type Placement struct {
	Column string
	Place  Place
	// Name is that of the header or the field.
	Name string
}

// Place is a part of a message.
type Place string

// The places of an extra column.
const (
	InHeader Place = "header"
	// InEnvelope makes the value a struct, with the payload as its first field.
	InEnvelope  Place = "envelope"
	AsPartition Place = "partition"
)

// Placements parses Extra.
func (o Outbox) Placements() ([]Placement, error) {
	placements := make([]Placement, len(o.Extra))
	for i, item := range o.Extra {
		p, err := parsePlacement(item)
		if err != nil {
			return nil, err
		}
		rival := func(other Placement) bool {
			return other.Place == p.Place && (other.Name == p.Name || p.Place == AsPartition)
		}
		isPayload := p.Place == InEnvelope && p.Name == "payload"
		isOwnHeader := p.Place == InHeader && strings.HasPrefix(p.Name, "ctcast.")
		if isPayload || isOwnHeader || slices.ContainsFunc(placements[:i], rival) {
			return nil, fmt.Errorf("%.100q takes a place that the message already uses; remove it, or name it otherwise as COLUMN:PLACE:NAME", item)
		}
		placements[i] = p
	}
	return placements, nil
}

func parsePlacement(item string) (Placement, error) {
	parts := strings.Split(item, ":")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) == 2 {
		parts = append(parts, parts[0])
	}
	if len(parts) == 3 && !slices.Contains(parts, "") {
		p := Placement{Column: parts[0], Place: Place(strings.ToLower(parts[1])), Name: parts[2]}
		if slices.Contains([]Place{InHeader, InEnvelope, AsPartition}, p.Place) {
			return p, nil
		}
	}
	return Placement{}, fmt.Errorf("%.100q is not a column and its place, which is header, envelope or partition; write it as %.100q, and add :NAME to rename it",
		item, parts[0]+":header")
}

// Validate refuses settings that contradict each other.
func (o Outbox) Validate() error {
	placements, err := o.Placements()
	hasEnvelope := slices.ContainsFunc(placements, func(p Placement) bool { return p.Place == InEnvelope })
	switch {
	case err != nil:
		return fmt.Errorf("extra: %w", err)
	case !slices.Contains([]string{"", "string", "binary"}, o.ValueFormat):
		return fmt.Errorf("value-format is %.40q; choose string or binary, or leave it out", o.ValueFormat)
	case o.ValueFormat != "" && (hasEnvelope || o.ExpandJSON):
		return fmt.Errorf("value-format %s writes the payload as it is, and has no room for expand-json or an envelope; leave one of them out", o.ValueFormat)
	case o.KeepJSONNulls && !o.ExpandJSON:
		return errors.New("keep-json-nulls needs expand-json; add that, or leave it out")
	case o.MaxRoutes < 0:
		return errors.New("max-routes cannot be negative")
	}
	return nil
}
