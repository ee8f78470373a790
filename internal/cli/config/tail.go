package config

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/source"
)

// These flags are not read from variables or the file, where they would hide events from every later tail.
const (
	rowKeyKey        = "key"
	transactionKey   = "transaction"
	schemaChangesKey = "schema-changes"
)

func (s setting) isOnlyFlag() bool {
	return s.key == rowKeyKey || s.key == transactionKey || s.key == schemaChangesKey
}

// terms is a pflag.Value that gathers the texts of a repeated flag exactly as they are.
type terms []string

func (t *terms) Type() string   { return "column=value" }
func (t *terms) String() string { return strings.Join(*t, ",") }

func (t *terms) Set(text string) error {
	*t = append(*t, text)
	return nil
}

func commitLSN(target **source.Position) pflag.Value {
	parse := func(text string) (*source.Position, error) {
		at, err := source.ParsePosition(text)
		return &at, err
	}
	return &scalar[*source.Position]{target, "LSN", parse, func(at *source.Position) string {
		if at == nil {
			return ""
		}
		return at.String()
	}}
}
