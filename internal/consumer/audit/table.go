package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/internal/keyset"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

const (
	// rounds is how often a changing key is read before it counts as a difference.
	rounds     = 3
	lookupKeys = 256
)

// tableAudit is the audit of one table.
type tableAudit struct {
	auditor *auditor
	state   *offsets.State
	record  offsets.Table
	records *codec.Reader
	origin  *origin
	shape   *shape
	copy    tableCopy
	// lossy says that the format alters values or drops deletes.
	lossy bool
	// excused counts the keys that differ as skipped operations would make them.
	excused int64
	// estimate is as in a Progress.
	estimate int64

	result Result
	// wrong has the keys to repair.
	wrong *keyset.Set
}

func (t *tableAudit) run(ctx context.Context) error {
	if err := t.awaitLoad(ctx); err != nil {
		return err
	}
	if reason := t.skipReason(); reason != "" {
		t.result.Status, t.result.Reason = Skipped, reason
		return nil
	}
	if err := t.prepare(ctx); err != nil {
		return err
	}
	t.wrong = keyset.New()
	defer t.wrong.Close()
	err := t.compare(ctx)
	if errors.Is(err, errUnmatchable) {
		t.result.Status, t.result.Reason = Skipped, err.Error()
		return nil
	}
	if err == nil {
		err = t.confirm(ctx)
	}
	t.result.trim(t.auditor.MaxKeys)
	for i, d := range t.result.Differences {
		t.result.Differences[i].Key = t.shape.describeKey(d.encodedKey)
	}
	if err != nil {
		return err
	}
	switch {
	case t.result.Count() > 0:
		t.result.Status = Differs
	case t.origin.lacking != "":
		return incompletef("its other columns are equal, but the hashed ones need %s", t.origin.lacking)
	case t.excused > 0 && !t.auditor.Lenient:
		return incompletef("%d keys differ only as they may where `skip` leaves out the operations %q, and the other keys are equal", t.excused, t.record.Skipped)
	default:
		t.result.Status = Equal
	}
	return t.repair(ctx)
}

// confirm fails if the table came to be held, or its rows hidden, during the comparison.
func (t *tableAudit) confirm(ctx context.Context) error {
	if err := t.readState(ctx); err != nil {
		return err
	}
	if err := t.checkNotHeld(); err != nil {
		return err
	}
	if t.record.Where != t.origin.where {
		return incompletef("its filter was changed during the comparison; audit again")
	}
	return t.checkRowsVisible(ctx)
}

// checkRowsVisible fails if the login cannot see every row. A load by that login
// lacks the same rows, so the two would agree.
func (t *tableAudit) checkRowsVisible(ctx context.Context) error {
	return t.retry(ctx, func() error { return t.auditor.Source.CheckRowsVisible(ctx, &t.origin.capture) })
}

// checkUnique fails if several rows have one vouched key. No copy could have them all.
func (t *tableAudit) checkUnique(ctx context.Context) error {
	checker, can := t.auditor.Source.(source.UniquenessChecker)
	if !can || !t.record.VouchedKey {
		return nil
	}
	err := t.retry(ctx, func() error { return checker.CheckUnique(ctx, &t.origin.capture, nil) })
	if errors.Is(err, source.ErrDuplicateKey) {
		return incompletef("%w", err)
	}
	return err
}

func (t *tableAudit) skipReason() string {
	switch record := &t.record; {
	case record.Deselected:
		return "the pipeline's --tables no longer selects it"
	case record.IsOutbox():
		return "it is an outbox: its topics have messages, which outlast their rows and are no copy of the table"
	case record.ValueSchemaID != 0 && len(record.UniqueKey()) == 0 && !t.auditor.Lenient:
		return "it has no key, so its topic is a log in which no event can be tied to a row, and neither comparing nor repairing is possible; " +
			"to change that, give it a unique index, a new `topic` and that `key` under table-settings, and run `ctcast offsets reset`"
	default:
		return ""
	}
}

func (t *tableAudit) prepare(ctx context.Context) error {
	if t.record.ValueSchemaID == 0 {
		return incompletef("nothing of it has been published, as it is %s; `ctcast offsets show` says why", t.record.Status())
	}
	var err error
	t.records, err = statelog.RecordReader(t.auditor.decoder, t.auditor.client, t.auditor.Pipeline, &t.record)
	if err != nil {
		return incompletef("%w", err)
	}
	if err := t.records.CheckExact(); err != nil {
		if !t.auditor.Lenient {
			return incompletef("%w", err)
		}
		t.lossy = true
	}
	var tables []source.Table
	err = t.retry(ctx, func() (err error) {
		tables, err = t.auditor.Source.Tables(ctx)
		return err
	})
	if err != nil {
		return err
	}
	t.origin, err = findOrigin(tables, &t.record)
	if err != nil {
		return err
	}
	if err := t.prepareFilter(ctx, FindCapture(tables, &t.record)); err != nil {
		return err
	}
	if err := t.checkName(ctx, tables); err != nil {
		return err
	}
	if err := t.checkRowsVisible(ctx); err != nil {
		return err
	}
	if err := t.checkUnique(ctx); err != nil {
		return err
	}
	t.shape, err = newShape(ctx, t.records, &t.record, pseudonym.Columns(t.origin.capture.Columns, t.record.Masks()))
	if err != nil {
		return err
	}
	if err := t.prepareMasks(); err != nil {
		return err
	}
	t.copy, t.shape.hasher.replacesNUL = topicCopy{t}, t.auditor.ReplaceInvalidText
	if t.auditor.Target != nil {
		t.copy, err = newTargetCopy(ctx, t)
		if err != nil {
			return err
		}
	}
	if columns := t.origin.unpublished; len(columns) > 0 {
		t.result.Notes = append(t.result.Notes, fmt.Sprintf("columns %q are not published, and were not compared", columns))
	}
	if t.record.Omitted > 0 {
		t.result.Notes = append(t.result.Notes, "oversized values were left out of some events, and a row that still lacks one is different")
	}
	return nil
}

// prepareFilter has the source leave out the rows that the pipeline does.
func (t *tableAudit) prepareFilter(ctx context.Context, whole *source.Capture) (err error) {
	t.origin.where = t.record.Where
	if t.record.Where == "" {
		return nil
	}
	var db source.Database
	err = t.retry(ctx, func() (err error) {
		db, err = t.auditor.Source.Describe(ctx)
		return err
	})
	if err != nil {
		return err
	}
	t.origin.capture.Where, err = condition.Filter(t.record.Where, whole, db)
	if err != nil {
		return incompletef("its filter no longer fits it: %w", err)
	}
	t.result.Notes = append(t.result.Notes, "only the rows of its filter are published, and were compared: "+t.record.Where)
	return nil
}

func (t *tableAudit) compare(ctx context.Context) error {
	t.auditor.Logger.Info("comparing", "table", t.record.Name, "number", t.auditor.turn)
	t.estimate = t.estimateRows(ctx)
	if len(t.record.UniqueKey()) == 0 {
		return t.compareKeyless(ctx)
	}
	seen := newEvidence()
	defer seen.close()
	from, err := t.copy.scan(ctx, seen)
	if err != nil {
		return err
	}
	// The state's mark keeps a lagging replica from showing older rows than the copy has.
	if err := t.readState(ctx); err != nil {
		return err
	}
	if err := t.scanSource(ctx, seen.sourceHas); err != nil {
		return err
	}
	suspects, err := t.recheck(ctx, seen, from, 1)
	t.result.InFlight = suspects - t.result.Count()
	return err
}

// recheck judges the keys on which the two sides disagreed, and returns their
// number. The copy stood at from, or later, when it was read.
func (t *tableAudit) recheck(ctx context.Context, seen evidence, from topicOffsets, round int) (int64, error) {
	suspects, count, err := seen.suspects()
	defer suspects.close()
	seen.close()
	if err != nil || count == 0 {
		return 0, err
	}
	t.auditor.Logger.Info("waiting for changes in flight, to look again at the keys that differ", "table", t.record.Name, "keys", count)
	end, err := t.witness(ctx, suspects, from)
	if errors.Is(err, errIncomplete) {
		return count, errors.Join(err, suspects.each(func(key []byte, s suspect) error { return t.convict(key, s.source, s.copy) }))
	}
	if err != nil {
		return 0, err
	}
	doubtful := newEvidence()
	defer doubtful.close()
	lastRound := round == rounds || t.origin.index == nil
	err = suspects.each(func(key []byte, s suspect) error {
		switch want, got := s.mismatch(); {
		case want.distance(got) == 0:
			return nil
		case s.changed && !lastRound:
			return noRoom(doubtful.keys.Apply(key, s.pack()))
		default:
			return t.convict(key, want, got)
		}
	})
	suspects.close()
	if err != nil || lastRound {
		return count, err
	}
	return count, t.readAgain(ctx, doubtful, end, round+1)
}

// witness adds the events from some offsets up to a fence, and returns where
// they end. They are in flight only if the copy does take them, so it waits for that.
func (t *tableAudit) witness(ctx context.Context, suspects evidence, from topicOffsets) (topicOffsets, error) {
	if err := t.awaitPublished(ctx); err != nil {
		return nil, err
	}
	spans, err := t.spans(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.copy.reach(ctx, spans); err != nil {
		return nil, err
	}
	return endsOf(spans), t.readEvents(ctx, from.rest(spans), suspects.topicHas)
}

func (t *tableAudit) readAgain(ctx context.Context, keys evidence, at topicOffsets, round int) error {
	seen := newEvidence()
	defer seen.close()
	from, err := t.copy.refresh(ctx, keys, seen, at)
	if err != nil {
		return err
	}
	if err := t.readState(ctx); err != nil {
		return err
	}
	if err := keys.keys.Drain(lookupKeys, func(some [][]byte) error { return t.lookUpSource(ctx, some, seen) }); err != nil {
		return err
	}
	keys.close()
	_, err = t.recheck(ctx, seen, from, round)
	return err
}

func (t *tableAudit) convict(key []byte, want, got digest) error {
	d := t.shape.difference(key, want, got)
	if d.Kind == Extra && t.dropsDeletes() {
		return nil
	}
	if t.skipExplains(d.Kind) {
		t.excused++
		return nil
	}
	t.result.add(d, t.auditor.MaxKeys)
	if t.auditor.Repair == nil {
		return nil
	}
	return noRoom(t.wrong.Set(key, true))
}

func (t *tableAudit) dropsDeletes() bool {
	return slices.ContainsFunc(t.record.Revisions, func(r offsets.Revision) bool { return r.Format.Flatten.Deletes == "drop" })
}

// repair keeps a failure in the result, whose differences stand regardless.
func (t *tableAudit) repair(ctx context.Context) error {
	err := t.wrong.Drain(offsets.MaxRepairKeys, func(keys [][]byte) error {
		done, err := t.auditor.Repair(ctx, t.record.ID(), keys)
		switch ours := int64(len(t.shape.keyRows(keys))); {
		case err != nil:
		case done:
			t.result.Repaired += ours
		default:
			t.result.Queued += ours
		}
		return err
	})
	// The pipeline postpones keys whose rows are locked, and repairs them later as it would load them.
	if err == nil && t.result.Repaired > 0 {
		err = t.awaitLoad(ctx)
		if err != nil {
			t.result.Repaired, t.result.Queued = 0, t.result.Queued+t.result.Repaired
		}
	}
	if err != nil {
		t.result.RepairError = err.Error()
	}
	return ctx.Err()
}
