package openedge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Health implements source.HealthChecker. Rows is a table's number of changes,
// counting those that were rolled back. Bytes is its share, by those, of what is
// used in the storage areas of its change table and of the tracking table.
func (s *Source) Health(ctx context.Context, cursors []source.Cursor) (source.Health, error) {
	// Times have a zone, so this clock can stand for the server's.
	health := source.Health{Now: time.Now(), Capture: source.CaptureRunning, CaptureLag: new(time.Duration(0)), Backlogs: make([]source.Backlog, len(cursors))}
	for start := 0; start < len(cursors); start += tablesPerStatement {
		end := min(len(cursors), start+tablesPerStatement)
		if err := s.measure(ctx, cursors[start:end], health.Backlogs[start:end]); errors.Is(err, source.ErrBusy) {
			health.Unchecked = []string{"the lag and size of some tables, until a transaction that locks their changes has ended"}
		} else if err != nil {
			return health, err
		}
	}
	areas, err := s.readAreas(ctx, cursors)
	switch {
	case err == nil:
		areas.share(cursors, health.Backlogs)
	case sqlreader.Temporary(err):
		return health, err
	default:
		health.Unchecked = append(health.Unchecked, "the bytes that changes take, which needs the grants of `ctcast setup-sql --monitoring`")
	}
	return health, nil
}

func (s *Source) measure(ctx context.Context, cursors []source.Cursor, backlogs []source.Backlog) error {
	var from, oldest []place
	for _, cursor := range cursors {
		table, _ := numbersOf(cursor.Capture)
		from = append(from, place{table, 0}, place{table, sequenceAt(cursor.After) + 1})
	}
	spans, err := s.readSpans(ctx, from)
	if err != nil {
		return err
	}
	for i := range cursors {
		if first := spans[2*i+1].first; first != 0 {
			oldest = append(oldest, place{from[2*i].table, first})
		}
	}
	markers, err := s.readMarkers(ctx, oldest)
	if err != nil {
		return err
	}
	for i := range backlogs {
		b := &backlogs[i]
		all := spans[2*i]
		unread := spans[2*i+1]
		b.Rows = new(int64)
		if all.last != 0 {
			*b.Rows = all.last - all.first + 1
		}
		if m, found := markers[place{from[2*i].table, unread.first}]; found {
			b.Oldest = new(m.time())
		} else if unread.first == 0 {
			b.Oldest = new(time.Time)
		}
	}
	return nil
}

// areas are the storage areas that hold changes.
type areas struct {
	// tracking is the tracking table's area, and of has the area of each change table, by the table's number.
	tracking int64
	of       map[int64]int64
	// used has each area's bytes below its high-water mark, less free blocks.
	used map[int64]int64
}

const areasSQL = `SELECT F."_File-Number", F."_File-Name", A."_Area-number", A."_Area-blocksize", S."_AreaStatus-Hiwater", S."_AreaStatus-Freenum"
FROM ` + fileTable + ` F INNER JOIN ` + storageTable + ` O ON O."_Object-number" = F."_File-Number" AND O."_Object-type" = 1
INNER JOIN ` + areaTable + ` A ON A."_Area-number" = O."_Area-number"
INNER JOIN ` + areaStatusTable + ` S ON S."_AreaStatus-Areanum" = A."_Area-number"
WHERE F."_File-Name" = '` + trackingName + `' OR F."_File-Number" IN (%s)`

func (s *Source) readAreas(ctx context.Context, cursors []source.Cursor) (areas, error) {
	a, numbers := areas{of: map[int64]int64{}, used: map[int64]int64{}}, make([]int64, len(cursors))
	for i, cursor := range cursors {
		_, numbers[i] = numbersOf(cursor.Capture)
	}
	for some := range slices.Chunk(numbers, numbersPerStatement) {
		err := s.db.Query(ctx, fmt.Sprintf(areasSQL, listNumbers(some)), nil, func(r sqlreader.Record) error {
			area := r[2].Int()
			a.of[r[0].Int()] = area
			a.used[area] = r[3].Int() * max(0, r[4].Int()-r[5].Int())
			if r[1].Text() == trackingName {
				a.tracking = area
			}
			return nil
		})
		if err != nil {
			return a, err
		}
	}
	return a, nil
}

// share divides each area among the tables in it, so that their sum is the whole.
func (a areas) share(cursors []source.Cursor, backlogs []source.Backlog) {
	within, weights := make([][]int64, len(cursors)), map[int64]float64{}
	weight := func(i int) float64 { return float64(max(1, *backlogs[i].Rows)) }
	for i, cursor := range cursors {
		_, changeTable := numbersOf(cursor.Capture)
		if area, found := a.of[changeTable]; found && backlogs[i].Rows != nil {
			within[i] = slices.Compact([]int64{area, a.tracking})
			backlogs[i].Bytes = new(int64)
		}
		for _, area := range within[i] {
			weights[area] += weight(i)
		}
	}
	for i := range cursors {
		for _, area := range within[i] {
			*backlogs[i].Bytes += int64(float64(a.used[area]) * weight(i) / weights[area])
		}
	}
}
