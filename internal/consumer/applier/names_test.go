package applier

import "github.com/ctcast/ctcast/internal/consumer/target"

// The recorder takes every name as it is.
func (*recorder) TakesSchema(string) bool          { return true }
func (*recorder) TakesTable(target.Name) bool      { return true }
func (*recorder) Identity(name target.Name) string { return name.String() }
