// Package deltalake lets tests read and change Delta tables through delta-rs
// (Python's deltalake), which shares no code with ctcast.
//
//	rows := deltalake.Start(t).Read(filepath.Join(lake, "dbo", "users")).Rows
package deltalake

import (
	_ "embed"
	"encoding/json"
	"os"
	"strconv"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/child"
)

//go:embed peer.py
var script string

// Row holds a row's values as text, under the source's column names. A NULL has
// no entry. Booleans are 0 or 1, floats are widened to double and printed in
// Python's way, decimals have all their places, bytes are 0x0a1b, dates are
// 2006-01-02, and timestamps are 2006-01-02T15:04:05.000000.
type Row map[string]string

// Table is what delta-rs sees of a table's newest version.
type Table struct {
	Version int64
	// Files counts the live data files.
	Files int
	// Types holds the Delta type of each column.
	Types map[string]string
	Rows  []Row
}

// Peer is one Python process. Its methods take a table's path or URL, and end
// the test when they fail, so call them from the goroutine that called Start.
type Peer struct {
	// Storage holds delta-rs's storage options, for tables in a bucket.
	Storage map[string]string

	t        testing.TB
	requests *json.Encoder
	replies  *json.Decoder
}

// Start runs the peer until the test ends, or skips the test where it is missing.
func Start(t testing.TB) *Peer {
	t.Helper()
	python := child.Command(child.Installed(t, "CTCAST_TEST_DELTA_PYTHON", "Python with deltalake"), "-c", script)
	python.Env, python.Stderr = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true"), os.Stderr
	in, err := python.StdinPipe()
	must(t, err)
	out, err := python.StdoutPipe()
	must(t, err)
	must(t, python.Start())
	t.Cleanup(func() {
		must(t, in.Close())
		must(t, python.Wait())
	})
	return &Peer{t: t, requests: json.NewEncoder(in), replies: json.NewDecoder(out)}
}

// Read returns all rows, by the PyArrow reader.
func (p *Peer) Read(table string) Table { p.t.Helper(); return p.ask("read", table) }

// Filter returns the rows that the PyArrow reader finds for a comparison, such as "id", "<", "7".
func (p *Peer) Filter(table, column, operator, literal string) []Row {
	p.t.Helper()
	return p.ask("read", table, column, operator, literal).Rows
}

// Query runs SQL in the DataFusion reader, where the table is called t.
func (p *Peer) Query(table, sql string) []Row { p.t.Helper(); return p.ask("query", table, sql).Rows }

// Txn returns the version of an application's last txn action, or 0.
func (p *Peer) Txn(table, appID string) int64 {
	p.t.Helper()
	return p.ask("txn", table, appID).Version
}

// Create makes a table of the rows that a SELECT returns.
func (p *Peer) Create(table, sql string, partitionColumns ...string) {
	p.t.Helper()
	p.ask("create", table, append([]string{sql}, partitionColumns...)...)
}

// Write stores the rows of a SELECT, in which the table is called t. The mode is append or overwrite.
func (p *Peer) Write(table, mode, sql string) { p.t.Helper(); p.ask("write", table, mode, sql) }

// Restore takes the table back to a version.
func (p *Peer) Restore(table string, version int) {
	p.t.Helper()
	p.ask("restore", table, strconv.Itoa(version))
}

// Compact rewrites small files as large ones.
func (p *Peer) Compact(table string) { p.t.Helper(); p.ask("compact", table) }

// Checkpoint writes a checkpoint of the newest version.
func (p *Peer) Checkpoint(table string) { p.t.Helper(); p.ask("checkpoint", table) }

// Vacuum deletes every data file that the newest version does not need.
func (p *Peer) Vacuum(table string) { p.t.Helper(); p.ask("vacuum", table) }

// SetProperty sets a table property.
func (p *Peer) SetProperty(table, name, value string) { p.t.Helper(); p.ask("set", table, name, value) }

// AddFeature enables one of deltalake.TableFeatures, such as DeletionVectors.
func (p *Peer) AddFeature(table, feature string) { p.t.Helper(); p.ask("feature", table, feature) }

func (p *Peer) ask(do, table string, args ...string) Table {
	p.t.Helper()
	must(p.t, p.requests.Encode(struct {
		Do       string            `json:"do"`
		Location string            `json:"location"`
		Storage  map[string]string `json:"storage"`
		Args     []string          `json:"args"`
	}{do, table, p.Storage, args}))
	var reply struct {
		Table
		Error string
	}
	must(p.t, p.replies.Decode(&reply))
	if reply.Error != "" {
		p.t.Fatalf("delta-rs: %s %s %q: %s", do, table, args, reply.Error)
	}
	return reply.Table
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
