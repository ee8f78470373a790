package check

import (
	"context"
	"errors"

	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// checkVouchedKeys looks for the duplicates that would hold a load. It reads those tables whole.
func (c *checker) checkVouchedKeys(ctx context.Context, bound []*tables.Table) {
	finder, can := c.pipeline.Source.(source.UniquenessChecker)
	for _, t := range bound {
		if !can || !t.Feed().Capture.Vouched {
			continue
		}
		switch err := finder.CheckUnique(ctx, &t.Feed().Capture, nil); {
		case errors.Is(err, source.ErrDuplicateKey):
			c.report.fail(tablesCheck, t.Name(), err)
		case err != nil:
			c.report.warn(tablesCheck, t.Name(), "its vouched key could not be checked for duplicates: "+err.Error(), "")
		}
	}
}
