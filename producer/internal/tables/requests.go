package tables

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// Requests carries out what operators ask of tables, except repairs, and keeps the
// pipeline's place in its requests topic.
type Requests struct{ plan *Plan }

// Requests returns that part of the plan.
func (p *Plan) Requests() Requests { return Requests{p} }

// Resume records the requests topic's id, the offset of the next request, and the request before that.
func (r Requests) Resume(topicID string, next int64, last offsets.Fingerprint) {
	pipeline := r.plan.edit()
	pipeline.RequestsID = topicID
	pipeline.NextRequest = next
	pipeline.LastRequest = last
}

// Finish moves past a request, which was refused unless the cause is nil.
func (r Requests) Finish(offset int64, request offsets.Fingerprint, refused error) {
	pipeline := r.plan.edit()
	pipeline.NextRequest, pipeline.LastRequest = offset+1, request
	if refused != nil {
		pipeline.Refused = &offsets.Refusal{Offset: offset, Reason: refused.Error()}
		r.plan.announce(slog.LevelWarn, "a request was refused", slog.Int64("offset", offset), slog.Any("error", refused))
	}
}

// TablesOf returns the tables that a request names. It refuses a request that could
// not be carried out whatever the source says.
func (r Requests) TablesOf(request offsets.Request) (tables []*Table, _ error) {
	known := []offsets.Action{offsets.Snapshot, offsets.Reload, offsets.Set, offsets.Reset, offsets.Follow, offsets.AcceptCopy, offsets.Pause, offsets.Resume}
	switch {
	case !slices.Contains(known, request.Action):
		return nil, fmt.Errorf("this version of ctcast does not know the action %q", request.Action)
	case len(request.Topics) == 0:
		return nil, errors.New("it names no table")
	}
	for _, id := range request.Topics {
		if (&offsets.Table{Topic: id}).Topicless() {
			continue
		}
		t, err := r.plan.TableWithID(id)
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// Apply carries a request out for all of its tables, or refuses it and changes nothing.
func (r Requests) Apply(request offsets.Request, heads Heads) error {
	tables, err := r.TablesOf(request)
	if err != nil {
		return err
	}
	effects := make([]effect, len(tables))
	for i, t := range tables {
		effects[i], err = effectOf(request, t, heads)
		if err != nil {
			return fmt.Errorf("table %q: %w", t.Name(), err)
		}
	}
	for i, t := range tables {
		t.Announce(slog.LevelInfo, "carrying out a request", slog.String("action", string(request.Action)), slog.String("from", t.Position().String()))
		effects[i]()
	}
	return nil
}

// effect is what a request that has been checked does to one table.
type effect func()

func effectOf(request offsets.Request, t *Table, heads Heads) (effect, error) {
	switch {
	case request.Action == offsets.Reset:
		return resetEffect(t)
	case request.Action == offsets.AcceptCopy && !t.IsOutbox():
		return func() { t.copyApproved = true }, nil
	case request.Action == offsets.Pause:
		return t.Stream().pause, nil
	case request.Action == offsets.Resume:
		return t.Stream().resume, nil
	case t.origin == nil:
		return nil, errors.New("it has no capture instance; enable CDC for it first")
	case request.Action == offsets.Reload:
		return reloadEffect(t, request.Where)
	case request.Action == offsets.Follow:
		return followEffect(t, request.To)
	case request.Action == offsets.Set:
		return setEffect(t, request.To, heads.Of(t.origin.Captures[0].ID))
	case t.IsOutbox(): // a snapshot and a copy both have its topics taken as they are
		return t.Routes().snapshotEffect(request.AcceptSchema), nil
	}
	return func() {
		t.Stream().waitForReload()
		t.edit().AcceptSchema = request.AcceptSchema
	}, heads.Unloadable[t]
}

func resetEffect(t *Table) (effect, error) {
	topic, share := t.Topic().Configured(), t.Topic().ConfiguredShare()
	if use := t.plan.selector.Reserved()[kafka.CollisionKey(topic)]; use != "" {
		return nil, fmt.Errorf("topic %s has %s; set another `topic` under table-settings", topic, use)
	}
	if clash := t.plan.occupantsBut(t).Clash(topic, share); clash != nil {
		return nil, fmt.Errorf("%s belongs to %s; set another `%s` under table-settings", clash.What, clash.With, clash.Setting)
	}
	if topic == t.record.Topic && share != t.record.Share && t.record.ValueSchemaID != 0 {
		return nil, fmt.Errorf("its rows would stay in topic %s under their old keys; undo the change of `shared-topic`, `origin` or `origin-field`, "+
			"or set a new `topic` too", topic)
	}
	return func() {
		t.Topic().FoldEnds()
		record := t.edit()
		record.TopicID = ""
		if topic != record.Topic || share != record.Share {
			record.Topic, record.Share = topic, share
			record.Ends = nil
			forgetPins(record)
		}
		t.Routes().forget()
		t.Stream().waitAsNew()
		record.Hold, record.Notes = nil, nil
	}, nil
}

// followEffect decides whether a renamed table's topic goes with the table or with its first name.
func followEffect(t *Table, to string) (effect, error) {
	switch {
	case to != offsets.FollowName && to != offsets.FollowTable:
		return nil, fmt.Errorf("a topic follows the %s or the %s, not %q", offsets.FollowName, offsets.FollowTable, to)
	case t.record.FirstName == "":
		return func() {}, nil // the two are the same
	case to == offsets.FollowTable:
		return func() { t.edit().FollowsTable = true }, nil
	case t.Namesake() == nil:
		return nil, errors.New("no other captured table has its first name; enable CDC for that one, and let the login read it")
	}
	return func() { t.plan.Catalog().followName(t) }, nil
}

func setEffect(t *Table, to string, head source.Bound) (effect, error) {
	if head.Fault != nil {
		return nil, head.Fault
	}
	if t.plan.opts.PerTable && head.End.IsZero() {
		return nil, cmp.Or(t.origin.Captures[0].Fault, errors.New("its changes are not being captured"))
	}
	var target source.Bound
	exact := to != "now" && to != "earliest"
	if to == "now" {
		target = head
	} else if exact {
		at, err := t.plan.parsePosition(to)
		if err != nil {
			return nil, err
		}
		target.End = at
	}
	capture, err := t.Captures().StartingAt(target.End)
	if err != nil {
		return nil, err
	}
	if exact && (!capture.Covers(target.End) || head.End.Before(target.End)) {
		return nil, fmt.Errorf("capture instance %q has the changes after %s and up to %s; choose a position in that range, or earliest or now",
			capture.Name, capture.Start, head.End)
	}
	return func() { t.Stream().waitAt(source.Later(target.End, capture.Start), capture, target.Memo) }, nil
}

func (p *Plan) parsePosition(text string) (at source.Position, _ error) {
	if err := at.UnmarshalText([]byte(text)); err != nil {
		return at, err
	}
	if p.opts.PerTable {
		at = at.EndOfCommit()
	}
	if !p.db.Fits(at) {
		return at, fmt.Errorf("position %s has the wrong length: an LSN has %d hex digits", at, 2*p.db.CommitBytes)
	}
	return at, nil
}
