package producer

import "context"

// schemaPatrol asks the registry about flowing tables' schema ids, in the background.
type schemaPatrol struct{}

func (s *session) verifySchemas(context.Context, []choice) (mismatches, error) { return nil, nil }
