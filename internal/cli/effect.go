package cli

import (
	"cmp"
	"fmt"

	"github.com/ctcast/ctcast/internal/words"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// effectOf says in words what a request does to one table.
func effectOf(request offsets.Request, state *offsets.State, table *offsets.Table) (string, error) {
	if table.Topicless() {
		return "nothing, as it has no topic", nil
	}
	var effect string
	switch request.Action {
	case offsets.Snapshot:
		effect = snapshotEffect(table, request.AcceptSchema)
	case offsets.Reload:
		effect = "publish again the rows where " + words.Printable(request.Where) + ", then delete the keys of such rows that the table no longer has"
	case offsets.Reset:
		effect = "forget its position and start like a new table where the pipeline is now, with a load unless that runs with --snapshot never"
		if table.IsOutbox() {
			effect = "forget its position and its routes, and start where the pipeline is now, skipping for good any message not yet sent; with old-rows, first send every row again"
		}
	case offsets.Follow:
		effect = followEffect(request.To, table)
	case offsets.Pause:
		return pauseEffect(state, table), nil
	case offsets.Resume:
		effect = resumeEffect(state, table)
	case offsets.AcceptCopy:
		effect = "continue in the copy of its topic, from its current position"
	default:
		var err error
		effect, err = setEffect(request.To, state, table)
		if err != nil {
			return "", err
		}
	}
	if table.Paused && request.Action != offsets.Resume {
		effect += "; it stays paused until `ctcast resume`"
	}
	if table.Deselected {
		effect += "; it stays idle until --tables selects it again"
	}
	return effect, nil
}

func snapshotEffect(table *offsets.Table, acceptSchema bool) string {
	switch {
	case table.IsOutbox() && acceptSchema:
		return "send its next messages as the settings now say; it is an outbox, so no old row is sent"
	case table.IsOutbox():
		return "go on where it is, and take its topics as they now are; it is an outbox, so no old row is sent"
	}
	effect := "publish every row again, then delete the keys that the table no longer has"
	if len(table.UniqueKey()) == 0 && !table.Unstarted {
		effect = "publish every row again; it has no key, so the earlier rows stay in the topic too"
	}
	if table.Load != nil {
		effect += "; the load under way starts over"
	}
	if acceptSchema {
		effect += "; accept a changed scale or logical type, and publish any column or row that the settings no longer hide"
	}
	return effect
}

// maySkip reports whether a request may pass over changes that were not published.
func maySkip(request offsets.Request, state *offsets.State, table *offsets.Table) bool {
	if request.Action != offsets.Set || table.Topicless() {
		return false
	}
	var target source.Position
	if target.UnmarshalText([]byte(request.To)) != nil {
		// After a gap, even the earliest change is beyond some that are lost.
		return request.To == "now" || table.Hold != nil && table.Hold.Gap
	}
	return table.Lost || state.PositionOf(table).Before(target)
}

func setEffect(to string, state *offsets.State, table *offsets.Table) (string, error) {
	from := state.PositionOf(table)
	switch to {
	case "now":
		return "continue at the end of the log, skipping for good every change not yet published", nil
	case "earliest":
		return "continue at the oldest change that the source retains, repeating those already published", nil
	}
	var target source.Position
	if err := target.UnmarshalText([]byte(to)); err != nil {
		return "", err
	}
	if known := cmp.Or(state.Pipeline.Watermark, from); !known.IsZero() && len(target.Commit()) != len(known.Commit()) {
		return "", fmt.Errorf("--to: %s is no position of this database, whose positions look like %s", target, known.EndOfCommit())
	}
	// Only the pipeline can see which positions the source has.
	const proviso = " (refused if the source does not hold that position)"
	switch {
	case table.Unstarted || table.Lost:
		return fmt.Sprintf("continue after %s", target) + proviso, nil
	case target.Before(from):
		return fmt.Sprintf("go back from %s to %s, publishing the changes between them again", from, target) + proviso, nil
	case from.Before(target):
		return fmt.Sprintf("go forward from %s to %s, skipping the changes between them for good", from, target) + proviso, nil
	default:
		return fmt.Sprintf("continue after %s, where it already is", target), nil
	}
}
