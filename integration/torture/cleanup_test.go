package torture_test

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

var reportedGap = regexp.MustCompile(`cleanup has removed .* after position (\S+) and up to ([0-9a-f]+)`)

// cleanUpPublished takes all that it may, so any gap is a false alarm.
func cleanUpPublished(f *fault) {
	f.strike()
	f.duringRead(func(ctx context.Context, instance string) error {
		return f.victim.cleanUp(ctx, instance, f.victim.watch.published(f.table.name))
	})
}

// cleanUpUnread takes rows that ctcast is about to read, and repairs the gap.
func cleanUpUnread(f *fault) {
	f.strike()
	defer setApart(f.table)()
	f.table.overtaken = true
	var commits map[ledger.Step]string
	var mark string
	f.duringRead(func(ctx context.Context, instance string) (err error) {
		time.Sleep(3 * captureLag)
		var newest []byte
		if err = f.victim.DB.QueryRowContext(ctx, "SELECT sys.fn_cdc_get_max_lsn()").Scan(&newest); err != nil {
			return err
		}
		mark = hex.EncodeToString(newest)
		if commits, err = f.victim.commitsOfSteps(ctx, f.table.name, instance); err != nil {
			return err
		}
		return f.victim.cleanUp(ctx, instance, mark)
	})
	// If the read was a stale copy's, the owner may have been in time. The checkers will tell.
	f.await("a gap, or the table to pass the cleanup", func() bool {
		return f.tableRecord().Has("hold.gap") || f.victim.watch.published(f.table.name) > mark
	})
	if record := f.tableRecord(); record.Has("hold.gap") {
		f.excuse(record.Text("hold.reason"), commits)
		f.requestSnapshot()
		f.awaitStartAfter(record.Int("generation"))
	}
	f.table.overtaken = false
}

// excuse notes the steps in the range that a hold's reason names.
func (f *fault) excuse(reason string, commits map[ledger.Step]string) {
	// Commits are compared in plain hex.
	match := reportedGap.FindStringSubmatch(strings.ReplaceAll(reason, ":", ""))
	if match == nil {
		f.t.Fatalf("the gap is reported without its range: %s", reason)
	}
	after, _, inside := strings.Cut(match[1], "/")
	for step, commit := range commits {
		if (commit > after || commit == after && inside) && commit <= match[2] {
			f.table.lost[step] = true
		}
	}
	f.table.gaps++
}

// duringRead acts after ctcast has found changes of the table, and before it has their rows.
func (f *fault) duringRead(act func(ctx context.Context, instance string) error) {
	instance := f.tableRecord().Text("capture.name")
	var err error
	f.ambush(func(text string) bool {
		return strings.Contains(text, instance+"_CT") && strings.Contains(text, changeRows)
	}, func() error {
		err = act(f.t.Context(), instance)
		return nil
	})
	f.must(err)
}

// cleanUp removes the changes before a commit, unless the instance starts later.
func (p *pipeline) cleanUp(ctx context.Context, instance, commit string) error {
	var mark []byte
	err := p.DB.QueryRowContext(ctx, fmt.Sprintf(
		"SELECT MAX(start_lsn) FROM cdc.lsn_time_mapping WHERE start_lsn BETWEEN sys.fn_cdc_get_min_lsn(%s) AND 0x%s",
		harness.QuoteText(instance), commit)).Scan(&mark)
	if err != nil || mark == nil {
		return err
	}
	return p.TryExec(fmt.Sprintf("EXEC sys.sp_cdc_cleanup_change_table @capture_instance = %s, @low_water_mark = 0x%x, @threshold = 50",
		harness.QuoteText(instance), mark))
}

// commitsOfSteps returns the commit LSN of each step that a change table has.
func (p *pipeline) commitsOfSteps(ctx context.Context, table, instance string) (_ map[ledger.Step]string, err error) {
	rows, err := p.DB.QueryContext(ctx, "SELECT __$start_lsn, __$operation, id, slot, stamp, note FROM cdc."+instance+"_CT")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	commits := map[ledger.Step]string{}
	for rows.Next() {
		const inserted, afterUpdate = 2, 4
		var lsn []byte
		var operation int
		var row ledger.Row
		if err := rows.Scan(&lsn, &operation, &row.ID, &row.Slot, &row.Stamp, &row.Note); err != nil {
			return nil, err
		}
		commits[ledger.Step{Table: table, Arrives: operation == inserted || operation == afterUpdate, Row: row}] = hex.EncodeToString(lsn)
	}
	return commits, rows.Err()
}
