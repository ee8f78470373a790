package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Difference is a column whose Avro type is not the same in two schemas.
type Difference struct {
	Column string
	// From and To are SQL types where the schemas name them, otherwise Avro
	// types. From is empty for an added column, and To for a removed one.
	From, To string
	// Rescaled means that the scale or the logical type changed. Registries
	// accept that, and readers then misread the older values.
	Rescaled bool
}

// Compare lists the columns that differ between two envelope schemas or two key
// schemas: those of the old schema in order, then the added ones.
func Compare(oldSchema, newSchema string) ([]Difference, error) {
	from, err := parseSchema(oldSchema)
	if err != nil {
		return nil, fmt.Errorf("the earlier schema cannot be compared: %w", err)
	}
	to, err := parseSchema(newSchema)
	if err != nil {
		return nil, fmt.Errorf("the new schema cannot be compared: %w", err)
	}
	if from.isKey != to.isKey {
		return nil, errors.New("a key schema cannot be compared with an envelope schema")
	}
	var differences []Difference
	for i := range from.fields {
		old := &from.fields[i]
		switch current := findField(to.fields, old.Field); {
		case current == nil:
			differences = append(differences, Difference{Column: old.Name, From: typeName(old)})
		case old.avroType() != current.avroType() || old.optional != current.optional:
			differences = append(differences, retyped(old, current))
		}
	}
	for i := range to.fields {
		if added := &to.fields[i]; findField(from.fields, added.Field) == nil {
			differences = append(differences, Difference{Column: added.Name, To: typeName(added)})
		}
	}
	return differences, nil
}

func findField(fields []field, name string) *field {
	if i := slices.IndexFunc(fields, func(f field) bool { return f.Field == name }); i >= 0 {
		return &fields[i]
	}
	return nil
}

func retyped(old, current *field) Difference {
	from, to := old.avroType(), current.avroType()
	d := Difference{
		Column: current.Name, From: typeName(old), To: typeName(current),
		Rescaled: from.LogicalType != to.LogicalType || from.Scale != to.Scale,
	}
	if d.From == d.To {
		// The column is as it was, and a setting changed its encoding.
		d.From += " as " + from.String()
		d.To += " as " + to.String()
	}
	return d
}

func typeName(f *field) string {
	name := f.avroType().String()
	if f.optional {
		name = "nullable " + name
	}
	return cmp.Or(f.SQLType, name)
}
