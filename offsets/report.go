package offsets

import (
	"time"

	"github.com/ctcast/ctcast/source"
)

// Condition is one word for how a pipeline is doing.
type Condition string

// The conditions. Where several apply, the one listed first is given.
const (
	NotRunning        Condition = "not_running"
	Starting          Condition = "starting"
	KafkaRefusing     Condition = "kafka_refusing"
	SourceUnreachable Condition = "source_unreachable"
	RegistryRefusing  Condition = "registry_refusing"
	CaptureStalled    Condition = "capture_stalled"
	Held              Condition = "held"
	Flowing           Condition = "flowing"
	Idle              Condition = "idle"
)

// Report is what a pipeline last said about itself. It is only for display: nothing
// resumes from it, and a report that cannot be read is ignored.
type Report struct {
	Version int `json:"version"`
	// Time is on the pipeline's clock. By Expires it should have reported again.
	Time    time.Time `json:"time"`
	Expires time.Time `json:"expires"`
	// Condition is never CaptureStalled or Held. A reader derives those from Health and from
	// the tables' records.
	Condition Condition `json:"condition"`
	Reason    string    `json:"reason,omitempty"`
	// Health is nil until the source has first answered a health check.
	Health *Health `json:"checkup,omitempty"`
	// DoesWithout describes the tuning that the pipeline's topics lack.
	DoesWithout []string `json:"does_without,omitempty"`
	// Estimates are the expected rows of the loads under way, by table name.
	Estimates map[string]int64 `json:"estimates,omitempty"`
}

// Health is what the source last said of its health. Nil fields are unknown.
type Health struct {
	// Time and Expires are as in a Report.
	Time              time.Time           `json:"time"`
	Expires           time.Time           `json:"expires"`
	Capture           source.CaptureState `json:"capture"`
	Reason            string              `json:"reason,omitempty"`
	CaptureLagSeconds *float64            `json:"capture_lag_seconds,omitempty"`
	Unchecked         []string            `json:"unchecked,omitempty"`
	// Size is that of all the pipeline's change tables.
	Size
	// Tables is keyed by Table.ID. Others stands for the tables that it leaves out.
	Tables map[string]Backlog `json:"tables,omitempty"`
	Others Backlog            `json:"others"`
}

// Backlog is how far one table was behind at a health check.
type Backlog struct {
	// LagSeconds is the most that a change can have waited to be published.
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	// CleanupSeconds is how long the table may stand still before cleanup can remove unread changes.
	CleanupSeconds *float64 `json:"cleanup_seconds,omitempty"`
	Size
}

// Size estimates what change tables hold, published or not.
type Size struct {
	Rows  *int64 `json:"change_table_rows,omitempty"`
	Bytes *int64 `json:"change_table_bytes,omitempty"`
}
