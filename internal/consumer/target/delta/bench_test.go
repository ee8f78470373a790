package delta

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// BenchmarkMerge loads a million rows, and then times batches of a thousand
// updates that fall among the newest rows, or all over the table.
func BenchmarkMerge(b *testing.B) {
	const rows, perApply = 1_000_000, 1000
	table := keyed(idColumn, textColumn("name"), textColumn("note"),
		source.Column{Name: "price", Kind: source.Decimal, Precision: 12, Scale: 2}, source.Column{Name: "at", Kind: source.Millis})
	random := rand.New(rand.NewPCG(1, 1))
	batch := func(r *rig, applies int, id func(n int) int) {
		must(b, r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
			changes := make([]target.Change, perApply)
			for n := range applies * perApply {
				changes[n%perApply] = put(number(id(n)), text(fmt.Sprint("user ", n)), text(fmt.Sprintf("%x%x", random.Uint64(), random.Uint64())),
					text(fmt.Sprint(n, ".25")), number(1_800_000_000+n))
				if n%perApply == perApply-1 {
					must(b, tx.Apply(ctx, table, changes))
				}
			}
			return nil
		}))
	}
	r := newRig(b)
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			r = newRig(r.t)
			batch(r, rows/perApply, func(n int) int { return n })
		}
	})
	for _, spread := range []int{1, rows / perApply} {
		b.Run(fmt.Sprintf("update_every_%d", spread), func(b *testing.B) {
			for b.Loop() {
				batch(r, 1, func(n int) int { return rows - 1 - n*spread })
			}
		})
	}
}
