package source

import "context"

// TableFinder is a source that can name the table behind a name, captured or not.
type TableFinder interface {
	// TableID returns "" if there is no such table.
	TableID(ctx context.Context, schema, name string) (string, error)
}
