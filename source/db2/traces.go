package db2

import (
	"context"
	"strings"

	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// The names of source.Capture.Traces. They are stored, so they must not change.
const (
	traceAltered   = "it was altered"
	traceIndex     = "a unique index of it was created or dropped"
	traceUtility   = "LOAD or another utility ran on it"
	tracePartition = "a partition of it was attached or detached"
	traceStopped   = "a CAPSTOP signal was sent for it"
)

// findTraces reads what Db2 remembers of operations that change rows without change rows.
func (s *Source) findTraces(ctx context.Context, captures []*capture) error {
	stops, err := s.stopSignals(ctx)
	if err != nil {
		return s.forControl(err)
	}
	for _, c := range captures {
		c.Traces = map[string]string{traceAltered: c.origin.altered + "/" + c.origin.masksAltered, traceStopped: stops[signalInput(c.origin.String())]}
	}
	registered := `(TSCHEMA, TNAME) IN (SELECT SOURCE_OWNER, SOURCE_TABLE FROM ` + s.control("REGISTER") + `)`
	for name, view := range s.platform.Load().traces {
		values := map[tableName]string{}
		err := s.db.Query(ctx, `SELECT * FROM `+view+` T WHERE `+registered, nil, func(r sqlreader.Record) error {
			values[nameAt(r, 0)] = joined(r[2:])
			return nil
		})
		if err != nil {
			return s.forControl(err)
		}
		for _, c := range captures {
			c.Traces[name] = values[c.origin.tableName]
		}
	}
	return nil
}

// stopSignals returns, by signalInput, the time of the last CAPSTOP that Capture has taken up.
func (s *Source) stopSignals(ctx context.Context) (map[string]string, error) {
	times := map[string]string{}
	err := s.db.Query(ctx, `SELECT SIGNAL_INPUT_IN, SIGNAL_TIME FROM `+s.control("SIGNAL")+
		` WHERE SIGNAL_SUBTYPE = 'CAPSTOP' AND SIGNAL_STATE <> 'P' ORDER BY SIGNAL_TIME`, nil, func(r sqlreader.Record) error {
		times[signalInput(r[0].Text())] = r[1].Text()
		return nil
	})
	return times, err
}

// signalInput normalises the ways in which people spell a table in a signal. If it
// confuses two tables, that costs only a comparison.
func signalInput(table string) string {
	return strings.ToUpper(strings.NewReplacer(`"`, "", " ", "").Replace(table))
}
