package feed

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/template"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Outbox is the part of a feed that makes messages of an outbox table's rows, and routes
// them. It remembers what it has looked up, so only one goroutine may use it.
type Outbox struct {
	Encoder *codec.MessageEncoder
	// Routes has the topics that are ready, by name. Package bind fills it.
	Routes map[string]*Route

	settings schema.Outbox
	topic    template.Template
	// names fill the topic's other placeholders.
	names   template.Values
	byValue map[string]*Route
	value   []byte
}

// Route is a topic of an outbox. It implements codec.SchemaIDs.
type Route struct {
	Topic string
	// Partitions is zero if the topic is not ready. MaxBytes is as in Feed.
	Partitions, MaxBytes int
	// TopicPartitions counts those that were added later too, which only a row's own choice can reach.
	TopicPartitions int
	KeySchemaID     int
	// ValueSchemaIDs is keyed by codec.Fingerprint.
	ValueSchemaIDs map[string]int

	// value is the row's value that leads here.
	value string
	// byText spares most messages the fingerprint.
	byText map[string]int
}

// RouteNeeded is the error of a message that has to wait until its topic is ready, or
// until the registry has its schema for that topic.
type RouteNeeded struct {
	Topic string
	// ValueSchema is empty if the message needs no new one.
	ValueSchema string
	// At is the position of the message.
	At source.Position
}

func (n *RouteNeeded) Error() string { return "topic " + n.Topic + " is not ready for a message" }

// KeyID returns the id of the keys' schema, or any id for a route that is not ready.
func (r *Route) KeyID() int { return max(r.KeySchemaID, 1) }

// ValueID fails with a RouteNeeded for a schema that the topic has not had.
func (r *Route) ValueID(text string) (int, error) {
	if id, known := r.byText[text]; known {
		return id, nil
	}
	id, known := r.ValueSchemaIDs[codec.Fingerprint(text)]
	if !known {
		return 0, &RouteNeeded{Topic: r.Topic, ValueSchema: text}
	}
	r.byText[text] = id
	return id, nil
}

// checkOutbox holds a table that has become an outbox or has ceased to be one, since
// its rows would go to consumers who were not meant to have them.
func checkOutbox(settings selection.Settings, record *offsets.Table) error {
	reset := fault.Command("offsets reset", record.Name)
	switch {
	case record.IsOutbox() && settings.Outbox == nil:
		return fault.Holdf("it is an outbox, and the settings no longer say so; restore its `outbox` under table-settings, "+
			"or run %s to publish its rows like those of any table", reset)
	case !record.IsOutbox() && settings.Outbox != nil:
		return fault.Holdf("the settings make it an outbox, but it has been published to topic %s like any table; undo that, "+
			"or run %s to send the rows that are inserted from then on as messages", record.Topic, reset)
	}
	return nil
}

// effectOfAccepting returns what `snapshot --accept-schema` does, which to an outbox is less than to other tables.
func effectOfAccepting(record *offsets.Table, toOthers string) string {
	if record.IsOutbox() {
		return "send its next messages that way"
	}
	return toOthers
}

// outboxColumn returns the place of the column that one of the outbox's settings names.
func (s *Shape) outboxColumn(setting, name string) (int, error) {
	i := s.ColumnIndex(s.spell([]string{name})[0])
	if i < 0 {
		return 0, fmt.Errorf("the outbox's `%s` is column %q, which is not among those published from capture instance %q: %q; name another under table-settings",
			setting, name, s.Capture.Name, s.ColumnNames())
	}
	return i, nil
}

// newOutbox takes the table as the feed's encoder has it.
func (s *Shape) newOutbox(table schema.Table, record *offsets.Table) (*Outbox, error) {
	o := &Outbox{settings: s.settings.Outbox.WithDefaults(), names: template.Values{}, Routes: map[string]*Route{}, byValue: map[string]*Route{}}
	o.topic, _ = template.ParseRoute(o.settings.Topic) // the settings have been validated
	for placeholder, name := range s.settings.Names {
		o.names[placeholder] = kafka.TopicName(name)
	}
	opts := codec.MessageOptions{Settings: o.settings, Column: s.outboxColumn, Origin: record.OutboxOrigin()}
	// With one topic, the column only names an envelope's schema.
	if _, missing := s.outboxColumn("", o.settings.RouteBy); missing != nil && !o.topic.Has(template.Route) {
		opts.Settings.RouteBy = ""
	}
	if err := s.checkRouteUnmasked(o); err != nil {
		return nil, err
	}
	table.Topic = cmp.Or(s.settings.RecordNamespace, record.OutboxOrigin())
	var err error
	o.Encoder, err = codec.NewMessageEncoder(table, opts)
	if err != nil {
		return nil, fault.Misconfiguredf("%w", err)
	}
	return o, nil
}

// checkRouteUnmasked refuses the one mask that leaves no message a topic. The others change the topics' names.
func (s *Shape) checkRouteUnmasked(o *Outbox) error {
	column := s.spell([]string{o.settings.RouteBy})[0]
	if s.masks[column].Method == offsets.Stars && o.topic.Has(template.Route) {
		return fault.Misconfiguredf("the outbox's `route-by` is column %q, and its `mask` leaves nothing that a topic could be named by; under table-settings, "+
			"remove that mask, or give the outbox a `topic` that has no {route}", column)
	}
	return nil
}

// Pin stores in a record how messages are written. It holds a table that has sent
// messages otherwise, as a lost line of the settings would send them astray.
func (o *Outbox) Pin(record *offsets.Table) error {
	pinned, settings := &record.Outbox, o.settings
	settings.MaxRoutes, settings.OldRows = 0, false
	settings.Extra = append([]string(nil), settings.Extra...) // the state stores no empty list
	keyForm, valueForm := o.Encoder.Forms()
	change := ""
	switch {
	case pinned.Settings == nil || len(pinned.Routes) == 0 || record.AcceptSchema:
	case !reflect.DeepEqual(*pinned.Settings, settings):
		change = "its `outbox` settings are not those with which it has sent messages, which `ctcast offsets show --json` prints"
	case pinned.KeyForm != keyForm:
		change = fmt.Sprintf("its messages' keys would get other bytes, and so other partitions, as the format or column %q has changed", settings.Key)
	case pinned.ValueForm != valueForm:
		change = fmt.Sprintf("its messages have been written as %s, and the settings say %s", pinned.ValueForm, valueForm)
	}
	if change != "" {
		return fault.Holdf("%s; undo that, or run %s to send its next messages the new way", change, fault.Command("snapshot --accept-schema", record.Name))
	}
	pinned.Settings = &settings
	pinned.KeyForm, pinned.ValueForm = keyForm, valueForm
	record.AcceptSchema = false
	return nil
}

// TopicPattern returns the name of the topics, with {route} in it if there may be several.
func (o *Outbox) TopicPattern() string { return o.expand("{" + template.Route + "}") }

func (o *Outbox) expand(route string) string {
	values := maps.Clone(o.names)
	values[template.Route] = route
	return o.topic.Expand(values)
}

// RouteOf returns the route of a row, which may not be ready. Its errors never show the
// row's value.
func (o *Outbox) RouteOf(row source.Row) (_ *Route, err error) {
	o.value, err = o.Encoder.AppendRoute(o.value[:0], row)
	if err != nil {
		return nil, err
	}
	if route := o.byValue[string(o.value)]; route != nil {
		return route, nil
	}
	topic, err := o.topicOf(string(o.value))
	if err != nil {
		return nil, err
	}
	route := Route{Topic: topic}
	if ready := o.Routes[topic]; ready != nil {
		route = *ready
	}
	route.value, route.byText = string(o.value), map[string]int{}
	if route.Partitions == 0 && len(o.Routes) >= o.settings.MaxRoutes {
		return nil, fmt.Errorf("its value of column %q would add a topic to the %d that the outbox has; raise the outbox's `max-routes`",
			o.settings.RouteBy, len(o.Routes))
	}
	// A fixed topic puts no limit on the values.
	if len(o.byValue) <= o.settings.MaxRoutes {
		o.byValue[route.value] = &route
	}
	return &route, nil
}

func (o *Outbox) topicOf(value string) (string, error) {
	topic, problem := o.expand(value), ""
	switch {
	case !o.topic.Has(template.Route):
	case value == "":
		problem = "is NULL or empty"
	case strings.HasSuffix(value, " "):
		problem = "ends in a space, as the values of a char column may, and a topic's name cannot"
	case kafka.CheckTopicName(topic) != nil:
		problem = "gives no valid topic name, which has at most 249 letters, digits, '.', '_' and '-'"
	case strings.HasPrefix(topic, "_") && o.topic.Stem(o.names) == "":
		problem = "begins with '_', as the topics of Kafka and its tools do"
	}
	if problem != "" {
		return "", fmt.Errorf("its value of column %q %s; send all messages to one topic with an outbox `topic` that has no {route}", o.settings.RouteBy, problem)
	}
	return topic, nil
}

// Encode fills m with a row's message. It fails with a RouteNeeded if that cannot be sent yet.
func (o *Outbox) Encode(m *codec.Message, row source.Row, route *Route, position []byte) error {
	// A row that cannot be written is refused before a topic is made for it.
	err := o.Encoder.Encode(m, row, route.value, route, position)
	if err == nil && route.Partitions == 0 {
		return &RouteNeeded{Topic: route.Topic}
	}
	return err
}
