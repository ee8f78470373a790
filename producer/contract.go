package producer

import (
	"context"
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/source"
)

// orderOf returns a source as the one of the two that it is.
func orderOf(src source.Source, cfg *Config) (source.Log, source.Sequences, error) {
	switch src := src.(type) {
	case source.Log:
		return src, nil, nil
	case source.Sequences:
		if cfg.transactionTopic() != "" {
			return nil, nil, errors.New("this source records no order of commits, so their beginnings and ends cannot be published; " +
				"turn the transaction topic off")
		}
		return nil, src, nil
	}
	return nil, nil, fmt.Errorf("%T is neither a source.Log nor source.Sequences", src)
}

// Registry stores Avro schemas. Its errors mean what package schema says they mean.
type Registry interface {
	Ping(ctx context.Context) error
	Register(ctx context.Context, subject, schema string) (int, error)
	Schema(ctx context.Context, id int) (string, error)
}
