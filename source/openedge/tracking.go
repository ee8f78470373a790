package openedge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// tablesPerStatement bounds the statements that ask about several tables.
const tablesPerStatement = 50

// place is a number in one table's sequence.
type place struct{ table, sequence int64 }

// span is the first and the last number from some place on; zeros if there is none.
type span struct{ first, last int64 }

// readSpans takes two seeks for each place. It waits for a locked row, and fails
// with ErrBusy if that takes too long.
func (s *Source) readSpans(ctx context.Context, from []place) ([]span, error) {
	spans := make([]span, len(from))
	for start := 0; start < len(from); start += tablesPerStatement {
		var seeks []string
		params := s.db.Params()
		for i := start; i < min(len(from), start+tablesPerStatement); i++ {
			for end, function := range []string{"MIN", "MAX"} {
				seeks = append(seeks, fmt.Sprintf(`SELECT %d, %s("_Change-Sequence") FROM %s WHERE "_Source-Table-Number" = %d AND "_Change-Sequence" >= %s`,
					2*i+end, function, trackingTable, from[i].table, params.Add(from[i].sequence)))
			}
		}
		err := s.db.Query(ctx, strings.Join(seeks, " UNION ALL "), params, func(r sqlreader.Record) error {
			if seek := r[0].Int(); seek%2 == 0 {
				spans[seek/2].first = r[1].Int()
			} else {
				spans[seek/2].last = r[1].Int()
			}
			return nil
		})
		if err != nil {
			return nil, systemFault(err)
		}
	}
	return spans, nil
}

// marker is a row of the tracking table. Its time and transaction tell it from
// one that has the same number after a restore.
type marker struct {
	Sequence    int64 `json:"marker,omitempty"`
	Millis      int64 `json:"written,omitempty"`
	Transaction int64 `json:"transaction,omitempty"`
}

const markerColumns = `K."_Change-Sequence", K."_Time-Stamp", K."_Tran-Id"`

// markerOf reads a record that begins with markerColumns.
func markerOf(r sqlreader.Record) marker {
	return marker{Sequence: r[0].Int(), Millis: r[1].Time(time.UTC).UnixMilli(), Transaction: r[2].Int()}
}

func (m marker) time() time.Time { return time.UnixMilli(m.Millis).UTC() }

// readMarkers leaves out the places at which there is no row.
func (s *Source) readMarkers(ctx context.Context, places []place) (map[place]marker, error) {
	markers := make(map[place]marker, len(places))
	for some := range slices.Chunk(places, tablesPerStatement) {
		seeks, params := make([]string, len(some)), s.db.Params()
		for i, at := range some {
			seeks[i] = fmt.Sprintf(`SELECT %s, K."_Source-Table-Number" FROM %s K WHERE K."_Source-Table-Number" = %d AND K."_Change-Sequence" = %s`,
				markerColumns, trackingTable, at.table, params.Add(at.sequence))
		}
		err := s.db.Query(ctx, strings.Join(seeks, " UNION ALL "), params, func(r sqlreader.Record) error {
			markers[place{r[3].Int(), r[0].Int()}] = markerOf(r)
			return nil
		})
		if err != nil {
			return nil, systemFault(err)
		}
	}
	return markers, nil
}

// stretchSQL selects one table's rows after one number and up to another. The
// order names the whole index, so that OpenEdge does not sort.
const stretchSQL = ` WHERE K."_Source-Table-Number" = ? AND K."_Change-Sequence" > ? AND K."_Change-Sequence" <= ?
ORDER BY K."_Source-Table-Number", K."_Change-Sequence"`

// firstMarkers returns the first rows of a stretch.
func (s *Source) firstMarkers(ctx context.Context, after place, through int64, rows int) (markers []marker, err error) {
	statement := s.db.Limit(markerColumns+" FROM "+trackingTable+" K"+stretchSQL, 0, rows)
	err = s.db.Query(ctx, statement, s.db.Params(after.table, after.sequence, through), func(r sqlreader.Record) error {
		markers = append(markers, markerOf(r))
		return nil
	})
	return markers, systemFault(err)
}

// confirm fails with ErrGap if a marker is no longer there.
func (s *Source) confirm(ctx context.Context, table int64, m marker) error {
	if m.Sequence == 0 {
		return nil
	}
	at := place{table, m.Sequence}
	found, err := s.readMarkers(ctx, []place{at})
	if err == nil && found[at] != m {
		return m.gone()
	}
	return err
}
