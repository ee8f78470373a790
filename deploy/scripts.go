// Package deploy holds the sample shop's scripts, which docker-compose.yml runs
// on SQL Server and the sandbox on the simulator.
package deploy

import _ "embed"

// Shop creates the database shop with CDC on its tables, and a login that may
// only read it. Running it again changes nothing.
//
//go:embed shop.sql
var Shop string

// Workload is one round of the shop's trade: inserts, updates and deletes.
//
//go:embed workload.sql
var Workload string

// The login that Shop creates.
const (
	ReaderLogin    = "ctcast"
	ReaderPassword = "Sample-reader-1"
)
