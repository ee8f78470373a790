package db2

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

// mark is a synchpoint, with the facts that show whether the database was later restored
// or Capture cold-started.
type mark struct {
	coldStart, synchpoint sequence
	// newest is the last transaction at or before the synchpoint, if any is kept.
	newest transaction
	// memory is the observer's memory, as JSON. The marks of earlier releases have none.
	memory string
}

// transaction is a row of IBMSNAP_UOW.
type transaction struct {
	commit sequence
	// clock is its IBMSNAP_LOGMARKER in microseconds, without regard to zones.
	clock int64
}

func (m mark) encode() source.Mark {
	return source.Mark(fmt.Sprintf("%x/%x/%x/%d/%s", m.coldStart[:], m.synchpoint[:], m.newest.commit[:], m.newest.clock, m.memory))
}

func parseMark(encoded source.Mark) (m mark, ok bool) {
	parts := strings.SplitN(string(encoded), "/", 5)
	if len(parts) < 4 {
		return m, false
	}
	m.memory = strings.Join(parts[4:], "")
	for i, place := range []*sequence{&m.coldStart, &m.synchpoint, &m.newest.commit} {
		if place.UnmarshalText([]byte(parts[i])) != nil {
			return m, false
		}
	}
	var err error
	m.newest.clock, err = strconv.ParseInt(parts[3], 10, 64)
	return m, err == nil
}

func (s *Source) newestTransaction(ctx context.Context, p progress, upTo sequence) (transaction, error) {
	record, err := s.db.QueryRow(ctx, `SELECT IBMSNAP_COMMITSEQ, IBMSNAP_LOGMARKER FROM `+s.control("UOW")+
		` WHERE IBMSNAP_COMMITSEQ <= ? ORDER BY IBMSNAP_COMMITSEQ DESC, IBMSNAP_LOGMARKER DESC FETCH FIRST 1 ROWS ONLY`, s.db.Params(upTo.stored(p.width)))
	if record == nil {
		return transaction{}, s.forControl(err)
	}
	return transaction{sequenceOf(record[0].Bytes()), record[1].Time(time.UTC).UnixMicro()}, nil
}

func (s *Source) markOf(ctx context.Context, p progress) (source.Mark, error) {
	if !p.started() {
		return "", nil
	}
	newest, err := s.newestTransaction(ctx, p, p.synchpoint)
	if err != nil {
		return "", err
	}
	remembered, err := json.Marshal(p.memory)
	return mark{p.coldStart, p.synchpoint, newest, string(remembered)}.encode(), err
}

// Newest returns how far Capture has come.
func (s *Source) Newest(ctx context.Context) (source.Position, source.Mark, error) {
	p, err := s.progress(ctx)
	if err != nil {
		return source.Position{}, "", err
	}
	newest, err := s.markOf(ctx, p)
	return p.end(), newest, err
}

// Confirm checks that neither a cold start nor a restore has followed a mark.
func (s *Source) Confirm(ctx context.Context, known source.Mark) error {
	_, err := s.confirmed(ctx, known)
	return err
}

// confirmed returns Capture's progress, if that continues from a mark.
func (s *Source) confirmed(ctx context.Context, known source.Mark) (progress, error) {
	m, ok := parseMark(known)
	if ok {
		s.observer.recall(m)
	}
	p, err := s.progress(ctx)
	if err != nil || known == "" {
		return p, err
	}
	const remedy = "run `ctcast snapshot` for the tables, unless --source leads to the wrong database"
	switch {
	case !ok:
		return p, source.Errorf(source.ErrDiverged, "the pipeline's state was not written for Db2; %s", remedy)
	case !p.started() || p.coldStart != m.coldStart:
		return p, source.Errorf(source.ErrDiverged, "Capture was cold-started, which discards changes, after position %s; %s", m.synchpoint.end(), remedy)
	case p.end().Before(m.synchpoint.end()):
		return p, source.Errorf(source.ErrDiverged, "Capture is at %s but was read up to %s, so the database was restored; %s", p.end(), m.synchpoint.end(), remedy)
	case p.synchpoint == m.synchpoint:
		return p, nil
	}
	// Pruning may leave an older transaction to be found, but never a later one.
	found, err := s.newestTransaction(ctx, p, m.synchpoint)
	if err == nil && (bytes.Compare(found.commit[:], m.newest.commit[:]) > 0 || found.clock > m.newest.clock) {
		err = source.Errorf(source.ErrDiverged, "the log has other transactions before position %s than those that were read, so the database was restored; %s",
			m.synchpoint.end(), remedy)
	}
	return p, err
}
