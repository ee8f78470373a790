package stream

import (
	"context"
	"fmt"

	"github.com/ctcast/ctcast/source"
)

// EachChange reads one table's changes from a cursor to the end of a commit, outside any
// lane. Of the poll it takes Until and Mark.
func EachChange(ctx context.Context, log source.Log, poll source.Poll, from source.Cursor, limit source.Limit, each func(*source.Change) error) error {
	for from.After.Before(poll.Until) {
		poll.After, poll.Cursors = from.After, []source.Cursor{from}
		window, err := log.Poll(ctx, poll)
		switch {
		case err != nil:
			return err
		case window.End == from.After:
			return fmt.Errorf("the source has no changes beyond position %s any more; check --source", from.After)
		case window.Faults[0] != nil:
			return window.Faults[0]
		}
		for window.Changed[0] && from.After.Before(window.End) {
			page, err := window.Reader.ReadChanges(ctx, from, limit)
			for i := 0; err == nil && i < len(page.Changes); i++ {
				err = each(&page.Changes[i])
			}
			if err != nil {
				return err
			}
			from.After = page.Through
		}
		from.After = window.End
	}
	return nil
}
