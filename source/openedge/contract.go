package openedge

import "github.com/ctcast/ctcast/source"

// The optional parts of the contract are found at run time, so a changed method
// would otherwise turn one off unnoticed.
var _ interface {
	source.Source
	source.Sequences
	source.HealthChecker
	source.Inspector
	source.ScriptWriter
	source.Purger
} = (*Source)(nil)
