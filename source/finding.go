package source

import (
	"errors"
	"slices"
)

// Level says how much a Finding matters.
type Level string

// The levels of a Finding.
const (
	// LevelProblem keeps a pipeline from starting, or would hold a table.
	LevelProblem Level = "problem"
	// LevelWarning lets the pipeline run, but may cost data, time or the application's writes.
	LevelWarning Level = "warning"
	// LevelUnavailable is a check that could not be made.
	LevelUnavailable Level = "unavailable"
	// LevelOK is a check that passed.
	LevelOK Level = "ok"
)

// Finding is one result of `ctcast check`.
type Finding struct {
	Level Level `json:"level"`
	// Check names the kind of check for programs, such as "retention".
	Check string `json:"check"`
	// Subject is the table, topic or the like, if the finding concerns only one.
	Subject string `json:"subject,omitempty"`
	// Cause is what was found. Remedy is what to do, unless Cause says that too.
	Cause  string `json:"cause"`
	Remedy string `json:"remedy,omitempty"`
}

// Needs are the uses of a database that go beyond reading it.
type Needs struct {
	Purge, ManageCapture bool
}

// Inspection tells an Inspector what a pipeline would do with the database.
type Inspection struct {
	Needs
	// Tables are the selected ones. Each has only the capture that would be
	// read, with only the columns that would be published.
	Tables []Table
	// Loading has the ID of each of them whose rows a run would read, for a load, sweep or repair.
	Loading []string
}

// Setup tells a ScriptWriter what the database is to be prepared for.
type Setup struct {
	Needs
	// Tables are names or globs, and ExcludeTables those of the tables to leave out.
	Tables, ExcludeTables []string
	// Exclude has, by names or globs of tables, the names or globs of the columns that are not to be captured.
	Exclude map[string][]string
	// Platform is where the database runs, in the source's own words, and Login
	// who will read it. Either may be empty, for the source's default.
	Platform, Login string
	// Monitoring adds the rights to see how capture and cleanup are doing.
	Monitoring bool
	// Undo asks for the script that takes all of that back.
	Undo bool
}

// Omits reports whether a table, as schema.table, is to be left out although Tables has it.
func (s Setup) Omits(table string) bool {
	return slices.ContainsFunc(Exclusions(s.ExcludeTables), func(pattern string) bool { return len(Match(pattern, []string{table})) > 0 })
}

// ErrAllOmitted means that Setup.ExcludeTables has every one of Setup.Tables.
var ErrAllOmitted = errors.New("--exclude-tables leaves out every table of --tables; correct one of them")

// Excluded returns the names or globs of the columns that each of some tables is not to have captured.
func (s Setup) Excluded(tables []string) map[string][]string {
	excluded := map[string][]string{}
	for pattern, columns := range s.Exclude {
		for _, i := range Match(pattern, tables) {
			all := slices.Concat(excluded[tables[i]], columns)
			excluded[tables[i]] = slices.Compact(slices.Sorted(slices.Values(all)))
		}
	}
	return excluded
}
