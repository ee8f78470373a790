package source

import "context"

// Log is a source in which one sequence orders the commits of all tables.
type Log interface {
	// Newest returns how far changes have been captured.
	Newest(ctx context.Context) (Position, Mark, error)
	// Confirm checks that a mark is in the database's history.
	Confirm(ctx context.Context, mark Mark) error
	Poll(ctx context.Context, poll Poll) (Window, error)
	// Fence waits for a position that covers every commit made before the call.
	Fence(ctx context.Context) (Position, error)
}
