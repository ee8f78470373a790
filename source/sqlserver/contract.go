package sqlserver

import "github.com/ctcast/ctcast/source"

// The optional parts of the contract are found at run time, so a changed method
// would otherwise turn one off unnoticed.
var _ interface {
	source.Source
	source.Log
	source.HealthChecker
	source.Inspector
	source.PeriodFinder
	source.ScriptWriter
	source.Purger
	source.CaptureManager
	source.TableFinder
	source.StartConfirmer
	source.RowCounter
	source.UniquenessChecker
	source.CommitClock
	source.RowMatcher
} = (*Source)(nil)

var _ source.PagesReader = (*window)(nil)
