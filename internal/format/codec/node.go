package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/internal/format/avro"
)

// The names that Kafka Connect gives its own logical types.
const (
	connectDecimal   = "org.apache.kafka.connect.data.Decimal"
	connectDate      = "org.apache.kafka.connect.data.Date"
	connectTime      = "org.apache.kafka.connect.data.Time"
	connectTimestamp = "org.apache.kafka.connect.data.Timestamp"
)

// unnamedRecord is what Confluent's AvroConverter calls a struct without a name.
const unnamedRecord = "io.confluent.connect.avro.ConnectDefault"

// node is a field of a Kafka Connect schema, or the schema's root.
type node struct {
	field string
	// kind is the type as JsonConverter names it, such as int32 or struct.
	kind       string
	optional   bool
	name       string
	version    int
	parameters []parameter
	// fields are those of a struct, or the one item of an array.
	fields []node
	// jsonDefault and avroDefault are the default, if any, as each kind of schema writes it.
	jsonDefault, avroDefault string

	// present is the bytes before a value, and null is the bytes in place of one. The method
	// place sets both.
	present, null []byte
	// At most one of fixed, text and number gives the field's value for an event. The value
	// is null if the text is empty, or if when returns false.
	fixed  []byte
	text   func(*Event) []byte
	number func(*Event) int64
	when   func(*Event) bool
}

type parameter struct{ key, value string }

// place prepares the bytes around the values of a struct's field.
func (n *node) place(w converter, first bool) {
	switch {
	case w.json:
		lead := ","
		if first {
			lead = "{"
		}
		lead += jsonString(n.field) + ":"
		n.present, n.null = []byte(lead), []byte(lead+"null")
	case !n.optional:
		n.present, n.null = nil, nil
	case n.avroDefault != "":
		// The default of a union must be of its first branch.
		n.present, n.null = []byte{avro.NullBranch}, []byte{avro.ValueBranch}
	default:
		n.present, n.null = []byte{avro.ValueBranch}, []byte{avro.NullBranch}
	}
	if n.fixed != nil {
		n.present = w.text(n.present, n.fixed)
	}
	n.placeFields(w)
}

func (n *node) placeFields(w converter) {
	for i := range n.fields {
		n.fields[i].place(w, i == 0)
	}
}

// appendFacts writes parts of an envelope other than its rows.
func appendFacts(dst []byte, facts []node, w converter, event *Event) []byte {
	var numbers numberWriter
	for i := range facts {
		switch n := &facts[i]; {
		case n.fixed != nil:
			dst = append(dst, n.present...)
		case n.when != nil && !n.when(event):
			dst = append(dst, n.null...)
		case n.number != nil:
			dst = numbers.append(append(dst, n.present...), w, n.number(event))
		case n.text != nil:
			dst = n.appendText(dst, w, n.text(event))
		case n.fields != nil:
			dst = w.mark(appendFacts(append(dst, n.present...), n.fields, w, event), '}')
		default:
			dst = append(dst, n.null...)
		}
	}
	return dst
}

func (n *node) appendText(dst []byte, w converter, text []byte) []byte {
	if len(text) == 0 {
		return append(dst, n.null...)
	}
	return w.text(append(dst, n.present...), text)
}

// numberWriter spells a time only once, although an envelope has it in three units.
type numberWriter struct {
	last   int64
	digits []byte
}

func (nw *numberWriter) append(dst []byte, w converter, number int64) []byte {
	start := len(dst)
	isLastInFinerUnit := nw.last != 0 && number/1000 == nw.last && number%1000 == 0
	if w.json && isLastInFinerUnit {
		dst = append(append(dst, nw.digits...), "000"...)
	} else {
		dst = w.integer(dst, number)
	}
	nw.last, nw.digits = number, dst[start:]
	return dst
}

// foldConstants returns facts that write the same bytes in fewer steps. Each that is the
// same in every event becomes the beginning of the next. They must have been placed.
func foldConstants(facts []node) (folded []node) {
	var lead []byte
	for i, n := range facts {
		n.present, n.null = slices.Concat(lead, n.present), slices.Concat(lead, n.null)
		n.fields, lead = foldConstants(n.fields), nil
		alwaysNull := n.text == nil && n.number == nil && n.fields == nil
		switch hasNext := i+1 < len(facts); {
		case hasNext && n.fixed != nil:
			lead = n.present
		case hasNext && alwaysNull:
			lead = n.null
		default:
			folded = append(folded, n)
		}
	}
	return slices.Clone(folded) // without spare capacity, as each table has its own
}

// members collects the members of a JSON object.
type members []string

// add takes a value that is already JSON, and leaves out an empty one.
func (m *members) add(key, value string) {
	if value != "" {
		*m = append(*m, `"`+key+`":`+value)
	}
}

func (m *members) addText(key, value string) {
	if value != "" {
		m.add(key, jsonString(value))
	}
}

func (m members) String() string {
	if len(m) == 0 {
		return ""
	}
	return "{" + strings.Join(m, ",") + "}"
}

func (n *node) versionText() string {
	if n.version == 0 {
		return ""
	}
	return strconv.Itoa(n.version)
}

func (n *node) parametersText() string {
	var m members
	for _, p := range n.parameters {
		m.addText(p.key, p.value)
	}
	return m.String()
}

func (n *node) listFields(schemaOf func(*node) string) string {
	schemas := make([]string, len(n.fields))
	for i := range n.fields {
		schemas[i] = schemaOf(&n.fields[i])
	}
	return "[" + strings.Join(schemas, ",") + "]"
}

// jsonSchema returns the schema as JsonConverter writes it.
func (n *node) jsonSchema() string {
	var m members
	m.addText("type", n.kind)
	switch n.kind {
	case "struct":
		m.add("fields", n.listFields((*node).jsonSchema))
	case "array":
		m.add("items", n.fields[0].jsonSchema())
	}
	m.add("optional", strconv.FormatBool(n.optional))
	m.addText("name", n.name)
	m.add("version", n.versionText())
	m.add("parameters", n.parametersText())
	m.add("default", n.jsonDefault)
	m.addText("field", n.field)
	return m.String()
}

// avroScope is the context of a type in the schema that Confluent's AvroConverter
// writes: the enclosing namespace, and the records defined so far.
type avroScope struct {
	namespace string
	defined   map[string]bool
}

func (n *node) avroSchema() string { return avroScope{defined: map[string]bool{}}.union(n) }

func (s avroScope) field(n *node) string {
	var m members
	m.addText("name", n.field)
	m.add("type", s.union(n))
	m.add("default", n.avroDefault)
	if n.optional && n.avroDefault == "" {
		m.add("default", "null")
	}
	return m.String()
}

func (s avroScope) union(n *node) string {
	switch text := s.single(n); {
	case !n.optional:
		return text
	case n.avroDefault != "":
		return `[` + text + `,"null"]`
	default:
		return `["null",` + text + `]`
	}
}

func (s avroScope) single(n *node) string {
	var m members
	m.addText("type", n.avroKind())
	switch {
	case n.kind == "struct":
		name := cmp.Or(n.name, unnamedRecord)
		dot := strings.LastIndexByte(name, '.')
		inner := avroScope{namespace: name[:max(dot, 0)], defined: s.defined}
		if s.defined[name] {
			return jsonString(name[dot+1:])
		}
		s.defined[name] = true
		m.addText("name", name[dot+1:])
		if inner.namespace != s.namespace {
			m.add("namespace", jsonString(inner.namespace))
		}
		m.add("fields", n.listFields(inner.field))
	case n.kind == "array":
		m.add("items", s.union(&n.fields[0]))
	case n.name == connectDecimal:
		m.add("scale", n.parameters[0].value)
		m.add("precision", n.parameters[1].value)
	}
	m.add("connect.version", n.versionText())
	m.add("connect.parameters", n.parametersText())
	m.add("connect.default", n.avroDefault)
	m.addText("connect.name", n.name)
	if n.kind == "int16" {
		m.addText("connect.type", n.kind)
	}
	m.addText("logicalType", n.logicalType())
	if len(m) == 1 {
		return jsonString(n.avroKind())
	}
	return m.String()
}

func (n *node) avroKind() string {
	switch n.kind {
	case "int16", "int32":
		return "int"
	case "int64":
		return "long"
	case "struct":
		return "record"
	}
	return n.kind
}

func (n *node) logicalType() string {
	switch n.name {
	case connectDecimal:
		return "decimal"
	case connectDate:
		return "date"
	case connectTime:
		return "time-millis"
	case connectTimestamp:
		return "timestamp-millis"
	}
	return ""
}

// frame is what surrounds the payloads of one schema.
type frame struct {
	converter
	// schema is the text to register for Avro, or the text that a JSON message may carry.
	schema string
	// head is empty unless each message carries its schema.
	head string
}

func newFrame(w converter, root *node, bare bool) frame {
	root.placeFields(w)
	if !w.json {
		return frame{converter: w, schema: root.avroSchema()}
	}
	f := frame{converter: w, schema: root.jsonSchema()}
	if !bare {
		f.head = fmt.Sprintf(`{"schema":%s,"payload":`, f.schema)
	}
	return f
}

func (f *frame) open(dst []byte, schemaID int) ([]byte, error) {
	if f.json {
		return append(dst, f.head...), nil
	}
	return avro.AppendFrame(dst, schemaID)
}

// close also ends the payload's own struct.
func (f *frame) close(dst []byte) []byte {
	if f.head != "" {
		dst = append(dst, '}')
	}
	return f.mark(dst, '}')
}
