// Package cdc adds change data capture to the simulator's engine.
//
// What a backup holds lives in the database: the metadata tables, the change tables and the
// registry of capture instances. What SQL Server keeps outside it, the jobs and the history of
// scans, lives in the Service.
//
// A server calls New, passes Extension to the engine, and keeps Run going while it serves.
package cdc

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/engine"
)

// Config sets the pace of capture and its unconfirmed behaviour.
type Config struct {
	// CaptureInterval is the capture job's pause, standing for the default polling interval of
	// five seconds. Zero means 20ms.
	CaptureInterval time.Duration
	// DummyInterval is the idle time before a dummy mapping row. Zero means five minutes.
	DummyInterval time.Duration
	// ScanDuration is how long a scan that writes anything holds its locks. Zero means 2ms.
	ScanDuration time.Duration
	Quirks       Quirks
}

// Quirks switches behaviour that is unconfirmed or depends on the server's version.
type Quirks struct {
	// NoCommandID leaves the column __$command_id out of change tables.
	NoCommandID bool
	// NullCommandID leaves it NULL.
	NullCommandID bool
	// CommandIDPerTable counts commands for each table instead of across the transaction.
	CommandIDPerTable bool
	// CommandIDFromZero starts the count at 0 instead of 1.
	CommandIDFromZero bool
	// LongMask adds a byte to masks when the number of columns is a multiple of eight.
	LongMask bool
	// SkipNoOpUpdates leaves no rows for an update that changes no captured column.
	SkipNoOpUpdates bool
	// XMLBeforeImageOmitted makes xml and CLR types follow the rule for (max) types.
	XMLBeforeImageOmitted bool
	// NullForNotNullBitInDeletes loses the value of bit NOT NULL columns in deletes.
	NullForNotNullBitInDeletes bool
	// NullStartLSNUntilScan leaves a new instance's start_lsn NULL until capture reaches it.
	NullStartLSNUntilScan bool
	// DamageForeignText loses those characters of char and varchar values that the database's code page lacks.
	DamageForeignText bool
	// RunningScanHasEndTime gives a scan that is under way its start_time as end_time, not NULL.
	RunningScanHasEndTime bool
	// LargeScans gives a scan 10,000 transactions by default instead of 500, as SQL Server 2025 does.
	LargeScans bool
}

// Service is change data capture for all databases of one server.
type Service struct {
	config Config
	gate   atomic.Pointer[gate]

	// mu guards agents and what they hold. It may be taken within a transaction, never around one.
	mu sync.Mutex
	// agents is keyed by the name of the database, which outlasts a restore.
	agents map[string]*agent
}

// New returns a service that captures nothing until Run is called.
func New(config Config) *Service {
	config.CaptureInterval = cmp.Or(config.CaptureInterval, 20*time.Millisecond)
	config.DummyInterval = cmp.Or(config.DummyInterval, 5*time.Minute)
	config.ScanDuration = cmp.Or(config.ScanDuration, 2*time.Millisecond)
	return &Service{config: config, agents: map[string]*agent{}}
}

// Extension returns the procedures, functions, views and hooks for the engine.
func (s *Service) Extension() engine.Extension {
	return engine.Extension{
		Procedures: slices.Concat(s.databaseProcedures(), s.tableProcedures(), s.jobProcedures(), cleanupProcedures(), helpProcedures()),
		Functions:  functions(),
		Views:      s.views(),
		Hooks:      engine.Hooks{Alter: guardAlteration, Restore: s.restored, FindTableFunction: findAllChanges},
	}
}
