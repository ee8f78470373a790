package config

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/condition"
)

// whereKey names both a table's filter and the flag of `ctcast snapshot`.
const whereKey = "where"

// errStrayWhere is for a `where` that looks like a filter, and would leave every row published.
var errStrayWhere = errors.New("a filter belongs under table-settings, below its table's name; `ctcast snapshot` takes its condition only as --where")

func conditionText(target *string) pflag.Value {
	return &scalar[string]{target, "condition", func(text string) (string, error) {
		_, err := condition.Parse(text)
		return text, err
	}, asIs}
}
