package delta

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
)

// What ctcast notes in a field's metadata.
const (
	// sourceNameNote is there if the column could not keep its name.
	sourceNameNote = "ctcast.column"
	formNote       = "ctcast.form"
)

// bindingNotes in a field's metadata show that the table uses a feature that ctcast lacks.
var bindingNotes = []string{"delta.invariants", "delta.generationExpression", "delta.typeChanges", "CURRENT_DEFAULT", "__COLLATIONS"}

// structType is a table's schemaString.
type structType struct {
	Type   string  `json:"type"`
	Fields []field `json:"fields"`
}

// field keeps as raw JSON what others may have written, so that it survives.
type field struct {
	Name     string                     `json:"name"`
	Type     json.RawMessage            `json:"type"`
	Nullable bool                       `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

func parseFields(schema string) ([]field, error) {
	var parsed structType
	if err := json.Unmarshal([]byte(schema), &parsed); err != nil {
		return nil, fmt.Errorf("the table's schema is damaged; replay into a new folder: %w", err)
	}
	return parsed.Fields, nil
}

func formatFields(fields []field) (string, error) {
	text, err := json.Marshal(structType{Type: "struct", Fields: append([]field{}, fields...)})
	return string(text), err
}

func (f *field) column() (datafile.Column, error) {
	for note := range f.Metadata {
		if slices.Contains(bindingNotes, note) || strings.HasPrefix(note, "delta.identity.") {
			return datafile.Column{}, fmt.Errorf("column %q has %s, which ctcast does not implement; replay into a new folder", f.Name, note)
		}
	}
	columnType, ok := datafile.ParseType(jsonText(f.Type), jsonText(f.Metadata[formNote]))
	if !ok {
		return datafile.Column{}, fmt.Errorf("column %q has a nested or unknown type, which ctcast cannot copy; replay into a new folder", f.Name)
	}
	return datafile.Column{Name: f.Name, Type: columnType}, nil
}

func (f *field) sourceName() string {
	if name := jsonText(f.Metadata[sourceNameNote]); name != "" {
		return name
	}
	return f.Name
}

func (f *field) setType(t datafile.Type) {
	f.Type = textJSON(t.Name)
	if t.Form != "" {
		f.note(formNote, t.Form)
	}
}

func (f *field) note(name, text string) {
	if f.Metadata == nil {
		f.Metadata = map[string]json.RawMessage{}
	}
	f.Metadata[name] = textJSON(text)
}

// newField names a column as the source does, except that Spark refuses some
// characters, and names that differ only in case.
func newField(sourceName string, t datafile.Type, others []field) field {
	base := strings.Map(func(r rune) rune {
		if strings.ContainsRune(" ,;{}()=\n\t", r) {
			return '_'
		}
		return r
	}, sourceName)
	f := field{Name: base, Nullable: true, Metadata: map[string]json.RawMessage{}}
	for number := 2; nameTaken(f.Name, others); number++ {
		f.Name = fmt.Sprintf("%s_%d", base, number)
	}
	if f.Name != sourceName {
		f.note(sourceNameNote, sourceName)
	}
	f.setType(t)
	return f
}

func nameTaken(name string, fields []field) bool {
	for i := range fields {
		if strings.EqualFold(fields[i].Name, name) {
			return true
		}
	}
	return false
}

// jsonText returns the string that some JSON is, or "" if it is none.
func jsonText(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) != nil {
		return ""
	}
	return text
}

func textJSON(text string) json.RawMessage {
	raw, _ := json.Marshal(text) // Strings always marshal.
	return raw
}
