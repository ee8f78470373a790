package cli

import (
	"context"

	"github.com/ctcast/ctcast/internal/target"
)

func openTarget(_ context.Context, _ string) (target.Target, error) {
	return nil, usagef("the target must start with sqlserver://, postgres://, sqlite: or delta:")
}
