package db2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/source"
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
	// zone is that of Capture's times.
	zone *time.Location
}

const progressSQL = `SELECT G.SYNCHPOINT, G.SYNCHTIME, R.CAPTURE_FIRST_SEQ, CAST(CURRENT_TIMESTAMP AS TIMESTAMP), CAST(CURRENT_TIMEZONE AS INTEGER)
FROM SYSIBM.SYSDUMMY1 LEFT JOIN %s G ON G.GLOBAL_RECORD = 'Y' LEFT JOIN %s R ON 1 = 1`

func (s *Source) progress(ctx context.Context) (progress, error) {
	record, err := s.db.QueryRow(ctx, fmt.Sprintf(progressSQL, s.control("REGISTER"), s.control("RESTART")), nil)
	if record == nil {
		return progress{}, cmp.Or(s.forControl(err), errNoDummy)
	}
	hhmmss := int(record[4].Int())
	server := time.FixedZone("", hhmmss/10000*3600+hhmmss/100%100*60+hhmmss%100)
	p := progress{
		width: len(record[0].Bytes()), synchpoint: sequenceOf(record[0].Bytes()), coldStart: sequenceOf(record[2].Bytes()),
		now: record[3].Time(server), zone: cmp.Or(s.zone, server),
	}
	p.synchtime = record[1].Time(p.zone)
	if p.width != 0 && p.width != 10 && p.width != sequenceBytes {
		return p, fmt.Errorf("the synchpoint in %s has %d bytes, not 10 or 16; check that the driver reads FOR BIT DATA as binary (BitData=1)",
			s.control("REGISTER"), p.width)
	}
	return p, nil
}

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
		select {
		case <-ctx.Done():
			return source.Position{}, ctx.Err()
		case <-time.After(min(20*time.Millisecond+time.Since(began)/10, 2*time.Second)):
		}
	}
}
