package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/jsonlite"

	"github.com/ctcast/ctcast/internal/format/avro"
)

// expansion is an outbox's JSON payload, and the schema that EventRouter infers for it.
type expansion struct {
	document element
	schema   node
}

// element is a JSON value.
type element struct {
	// name is empty unless it is an object's member.
	name string
	// kind is that of its node, or "" for null. Text is a string's content, or a literal.
	kind, text string
	children   []element
}

// A payload beyond these limits stays a string. Members are found by searching, and each
// schema's name repeats those around it.
const (
	deepest     = 100
	mostMembers = 2000
	longestPath = 1000
)

// longestExpansion is the most that a broker takes in a request by default. An array's objects each
// get all the members of the others, so a payload could otherwise grow beyond any memory.
const longestExpansion = 100 << 20

// errNotExpanded means that a payload stays a string.
var errNotExpanded = errors.New("the payload is not a JSON object that a schema can describe")

// expand returns nil for a payload that stays a string.
func (e *MessageEncoder) expand(payload []byte) (*expansion, error) {
	if !bytes.HasPrefix(payload, []byte("{")) || !utf8.Valid(payload) || !json.Valid(payload) {
		return nil, nil
	}
	values := jsonlite.Iterate(string(payload))
	values.Next()
	document, err := readElement(values)
	x := &expansion{document: document}
	if err == nil {
		format := e.payload.format
		rules := inference{keepNulls: e.settings.KeepJSONNulls, avro: !format.json, schemaless: format.json && format.schemaless, fieldNames: e.modes.FieldNames}
		x.schema, err = rules.schemaOf(&x.document, adjustName(e.payload.column.Name, e.modes.FieldNames, ""))
	}
	if errors.Is(err, errNotExpanded) {
		return nil, nil
	}
	return x, err
}

func readElement(values *jsonlite.Iterator) (e element, err error) {
	if values.Depth() > deepest {
		return e, errNotExpanded
	}
	switch values.Kind() {
	case jsonlite.Object:
		return readObject(values)
	case jsonlite.Array:
		e.kind = "array"
		for _, err := range values.Array {
			item, itemErr := readElement(values)
			if err != nil || itemErr != nil {
				return e, errNotExpanded
			}
			e.children = append(e.children, item)
		}
	case jsonlite.String:
		e.kind = "string"
		e.text, err = values.String()
	case jsonlite.True, jsonlite.False:
		e.kind, e.text = "boolean", strconv.FormatBool(values.Kind() == jsonlite.True)
	case jsonlite.Number:
		return readNumber(values)
	default:
	}
	if err != nil {
		return e, errNotExpanded
	}
	return e, nil
}

// readObject gives a repeated name its last value, in its first place.
func readObject(values *jsonlite.Iterator) (element, error) {
	e := element{kind: "struct"}
	for name, err := range values.Object {
		member, memberErr := readElement(values)
		if err != nil || memberErr != nil || len(e.children) == mostMembers {
			return e, errNotExpanded
		}
		member.name = name
		if earlier := e.member(name); earlier != nil {
			*earlier = member
		} else {
			e.children = append(e.children, member)
		}
	}
	return e, nil
}

func readNumber(values *jsonlite.Iterator) (element, error) {
	value, err := values.Value()
	if err != nil {
		return element{}, errNotExpanded
	}
	e := element{kind: "double", text: value.JSON()}
	integer, notInteger := strconv.ParseInt(e.text, 10, 64)
	switch {
	case notInteger != nil:
		if _, err := strconv.ParseFloat(e.text, 64); err != nil {
			return e, errNotExpanded
		}
	case integer >= math.MinInt32 && integer <= math.MaxInt32:
		e.kind = "int32"
	default:
		e.kind = "int64"
	}
	return e, nil
}

func (e *element) member(name string) *element {
	for i := range e.children {
		if e.children[i].name == name {
			return &e.children[i]
		}
	}
	return nil
}

// inference has the rules by which a JSON value gets its schema.
type inference struct {
	keepNulls, avro, schemaless bool
	fieldNames                  string
}

// schemaOf returns a node without a kind for a value that is left out. It gives the
// members of objects the names of their fields.
func (r inference) schemaOf(e *element, name string) (node, error) {
	switch {
	case e.kind == "struct":
		return r.structOf(e, name)
	case e.kind == "array" && len(e.children) > 0:
		return r.arrayOf(e, name)
	case e.kind == "array":
		return node{}, nil
	case e.kind == "" && r.keepNulls:
		return node{kind: "bytes", optional: true}, nil
	}
	return node{kind: e.kind, optional: true}, nil
}

func (r inference) structOf(e *element, name string) (node, error) {
	n := node{kind: "struct", optional: true, name: name}
	if len(name) > longestPath {
		return n, errNotExpanded
	}
	for i := range e.children {
		member := &e.children[i]
		if member.name == "" && !r.schemaless {
			return n, errNotExpanded // a schema's field needs a name
		}
		if r.avro {
			adjusted := adjustName(member.name, r.fieldNames, "")
			if !avro.IsName(adjusted) || adjusted != member.name && e.member(adjusted) != nil {
				return n, errors.New("a name in its JSON payload is no valid name in Avro, or becomes that of another; " +
					"set --field-names avro_unicode, or leave out expand-json")
			}
			member.name = adjusted
		}
		field, err := r.schemaOf(member, strings.TrimPrefix(name+"."+member.name, "."))
		if err != nil {
			return n, err
		}
		if field.kind != "" {
			field.field = member.name
			n.fields = append(n.fields, field)
		}
	}
	return n, nil
}

func (r inference) arrayOf(e *element, name string) (node, error) {
	first := slices.IndexFunc(e.children, func(item element) bool { return item.kind != "" })
	sample := &e.children[max(first, 0)]
	if sample.kind != "struct" && !r.avro {
		name = ""
	}
	items, err := r.schemaOf(sample, name)
	if err == nil && items.kind == "" {
		err = errNotExpanded
	}
	for i := first + 1; err == nil && i < len(e.children); i++ {
		item := &e.children[i]
		if item.kind != "" && item.kind != sample.kind {
			return node{}, errNotExpanded
		}
		var other node
		other, err = r.schemaOf(item, name)
		if err == nil {
			err = items.widen(other)
		}
	}
	return node{kind: "array", optional: true, fields: []node{items}}, err
}

// widen makes a schema fit the values of another too.
func (n *node) widen(other node) error {
	numbers := []string{"int32", "int64", "double"}
	switch {
	case other.kind == "", other.kind == "bytes":
	case n.kind == "bytes":
		*n = other
	case slices.Contains(numbers, n.kind) && slices.Contains(numbers, other.kind):
		n.kind = numbers[max(slices.Index(numbers, n.kind), slices.Index(numbers, other.kind))]
	case n.kind != other.kind:
		return errNotExpanded
	default:
		for _, field := range other.fields {
			i := slices.IndexFunc(n.fields, func(own node) bool { return own.field == field.field })
			if i < 0 {
				n.fields = append(n.fields, field)
			} else if err := n.fields[i].widen(field); err != nil {
				return err
			}
		}
	}
	if len(n.fields) > mostMembers {
		return errNotExpanded
	}
	return nil
}

func (x *expansion) append(dst []byte, w converter) ([]byte, error) {
	dst = x.document.append(dst, w, &x.schema)
	if len(dst) > longestExpansion {
		return nil, errors.New("its JSON payload expands to over 100 MiB, as the objects of an array each get all their members; leave out expand-json")
	}
	return dst, nil
}

// append writes a value, which may be nil, by a schema that was inferred from it.
func (e *element) append(dst []byte, w converter, n *node) []byte {
	null := e == nil || e.kind == "" || e.kind == "array" && n.kind != "array"
	switch {
	case null && w.json:
		return append(dst, "null"...)
	case null:
		return append(dst, avro.NullBranch)
	case !w.json:
		dst = append(dst, avro.ValueBranch)
	}
	switch n.kind {
	case "struct":
		return e.appendMembers(dst, w, n)
	case "array":
		return e.appendItems(dst, w, &n.fields[0])
	case "string":
		return w.text(dst, []byte(e.text))
	case "boolean":
		return w.boolean(dst, e.text == "true")
	case "double":
		return e.appendDouble(dst, w)
	}
	integer, _ := strconv.ParseInt(e.text, 10, 64) // readNumber has parsed it
	return w.integer(dst, integer)
}

func (e *element) appendMembers(dst []byte, w converter, n *node) []byte {
	dst = w.mark(dst, '{')
	for i := range n.fields {
		field := &n.fields[i]
		if i > 0 {
			dst = w.mark(dst, ',')
		}
		if w.json {
			dst = append(w.text(dst, []byte(field.field)), ':')
		}
		dst = e.member(field.field).append(dst, w, field)
	}
	return w.mark(dst, '}')
}

func (e *element) appendItems(dst []byte, w converter, items *node) []byte {
	if w.json {
		dst = append(dst, '[')
	} else if len(e.children) > 0 {
		dst = avro.AppendCount(dst, len(e.children))
	}
	for i := 0; i < len(e.children) && len(dst) <= longestExpansion; i++ {
		if i > 0 {
			dst = w.mark(dst, ',')
		}
		dst = e.children[i].append(dst, w, items)
	}
	if w.json {
		return append(dst, ']')
	}
	return append(dst, avro.EndOfArray)
}

// appendDouble keeps, in JSON, a number with more digits than a double is sure to hold.
func (e *element) appendDouble(dst []byte, w converter) []byte {
	const exactDigits = 15
	mantissa, _, _ := strings.Cut(strings.ToLower(e.text), "e")
	digits := strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	if w.json && len(digits) > exactDigits {
		return append(dst, e.text...)
	}
	number, _ := strconv.ParseFloat(e.text, 64) // readNumber has parsed it
	dst, _ = w.float(dst, number, 64)           // and found it finite
	return dst
}
