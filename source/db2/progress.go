package db2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// progress is how far Capture has come.
type progress struct {
	// width is that of the stored sequences, or zero if Capture has never run.
	width int
	// synchpoint and synchtime are those of the global row. All commits up to
	// them are complete in every CD table.
	synchpoint sequence
	synchtime  time.Time
	// coldStart is where Capture last began without regard to what it had read.
	coldStart sequence
	now       time.Time
	// clock reads Capture's times.
	clock clock
	// expired is how far retention pruning may have gone, or zero if that is not known.
	expired source.Position
	// memory is for the next mark.
	memory memory
	// These are Capture's parameters, as it reads them when it starts.
	retention, commitInterval time.Duration
	startMode                 string
}

// On z/OS, CURRENT_TIMEZONE and CURRENT_SERVER would need APPLCOMPAT V12R1M504.
const progressSQL = `SELECT G.SYNCHPOINT, G.SYNCHTIME, R.CAPTURE_FIRST_SEQ, CAST(CURRENT_TIMESTAMP AS TIMESTAMP), CURRENT TIMEZONE,
COALESCE(P.RETENTION_LIMIT, 10080), P.COMMIT_INTERVAL, P.STARTMODE
FROM SYSIBM.SYSDUMMY1 LEFT JOIN %s G ON G.GLOBAL_RECORD = 'Y' LEFT JOIN %s R ON 1 = 1 LEFT JOIN %s P ON 1 = 1`

func (s *Source) progress(ctx context.Context) (progress, error) {
	record, err := s.db.QueryRow(ctx, fmt.Sprintf(progressSQL, s.control("REGISTER"), s.control("RESTART"), s.control("CAPPARMS")), nil)
	if record == nil {
		return progress{}, cmp.Or(s.forControl(err), errNoDummy)
	}
	decimal, err := strconv.ParseFloat(record[4].Text(), 64)
	if err != nil {
		return progress{}, fmt.Errorf("the server's CURRENT TIMEZONE is not a number: %w", err)
	}
	hhmmss := int(decimal)
	offset := hhmmss/10000*3600 + hhmmss/100%100*60 + hhmmss%100
	p := progress{
		width: len(record[0].Bytes()), synchpoint: sequenceOf(record[0].Bytes()), coldStart: sequenceOf(record[2].Bytes()),
		now:       record[3].Time(time.FixedZone("", offset)),
		retention: time.Duration(record[5].Int()) * time.Minute, commitInterval: time.Duration(record[6].Int()) * time.Second, startMode: record[7].Text(),
	}
	p.clock = clock{zone: s.zone, offsets: s.observer.seeOffset(offset, p.now)}
	p.synchtime = p.instant(record[1])
	p.memory, p.expired = s.observer.seeProgress(p)
	if p.width != 0 && p.width != 10 && p.width != sequenceBytes {
		return p, fmt.Errorf("the synchpoint in %s has %d bytes, not 10 or 16; check that the driver reads FOR BIT DATA as binary (BitData=1)",
			s.control("REGISTER"), p.width)
	}
	return p, nil
}

// instant reads one of Capture's times, as the latest that it can mean.
func (p progress) instant(cell sqlreader.Cell) time.Time {
	return p.clock.latest(cell.Time(time.UTC), p.now)
}

// patience is how long a Capture program that runs may take to reach the present.
func (p progress) patience() time.Duration { return max(5*time.Minute, 3*p.commitInterval) }

func (p progress) started() bool { return p.width > 0 }

// end is the zero Position until Capture has run.
func (p progress) end() source.Position {
	if !p.started() {
		return source.Position{}
	}
	return p.synchpoint.end()
}

// Fence waits for a position that covers every commit made before the call. At
// the end of the log Capture moves its time to the present, so that takes about
// one COMMIT_INTERVAL.
func (s *Source) Fence(ctx context.Context) (source.Position, error) {
	var since time.Time
	for began := time.Now(); ; {
		p, err := s.progress(ctx)
		switch {
		case errors.Is(err, source.ErrBusy):
		case err != nil:
			return source.Position{}, err
		case since.IsZero():
			since = p.now
		case p.started() && p.synchtime.After(since):
			return p.end(), nil
		}
		pause := min(20*time.Millisecond+time.Since(began)/10, 2*time.Second)
		if err := backoff.Sleep(ctx, pause); err != nil {
			return source.Position{}, err
		}
	}
}
