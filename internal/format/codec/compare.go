package codec

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/internal/format/avro"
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
	from, err := avro.ParseSchema(oldSchema)
	if err != nil {
		return nil, fmt.Errorf("the earlier schema cannot be compared: %w", err)
	}
	to, err := avro.ParseSchema(newSchema)
	if err != nil {
		return nil, fmt.Errorf("the new schema cannot be compared: %w", err)
	}
	if from.IsKey != to.IsKey {
		return nil, errors.New("a key schema cannot be compared with an envelope schema")
	}
	var differences []Difference
	for i := range from.Fields {
		old := &from.Fields[i]
		switch current := avro.FindField(to.Fields, old.Field); {
		case current == nil:
			differences = append(differences, Difference{Column: old.Name, From: typeName(old)})
		case old.Type() != current.Type() || old.Optional != current.Optional:
			differences = append(differences, retyped(old, current))
		}
	}
	for i := range to.Fields {
		if added := &to.Fields[i]; avro.FindField(from.Fields, added.Field) == nil {
			differences = append(differences, Difference{Column: added.Name, To: typeName(added)})
		}
	}
	return differences, nil
}

func retyped(old, current *avro.Field) Difference {
	from, to := old.Type(), current.Type()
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

func typeName(f *avro.Field) string {
	name := f.Type().String()
	if f.Optional {
		name = "nullable " + name
	}
	return cmp.Or(f.SQLType, name)
}
