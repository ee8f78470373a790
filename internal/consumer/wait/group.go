package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// checkConsumed fails unless the group has committed an offset in each partition, or a later one.
// It makes no exception for a topic that the group has never read, as it may be about to.
func (w *waiter) checkConsumed(ctx context.Context, wanted map[partition]int64) error {
	committed, err := kadm.NewClient(w.client).FetchOffsets(ctx, w.Group)
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return fmt.Errorf("cannot read the group's offsets: %w; the Kafka login needs the ACL Describe on group %s", err, w.Group)
	case err != nil && !errors.Is(err, kerr.GroupIDNotFound):
		return fmt.Errorf("cannot read the offsets of group %q: %w", w.Group, err)
	}
	byName := func(a, b partition) int {
		return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.number, b.number))
	}
	for _, p := range slices.SortedFunc(maps.Keys(wanted), byName) {
		switch got, found := committed.Lookup(p.topic, p.number); {
		case len(committed) == 0:
			return fmt.Errorf("group %q has committed no offset; check its name, and that its consumers run and commit their offsets to Kafka", w.Group)
		case len(committed[p.topic]) == 0:
			return fmt.Errorf("group %q has committed no offset in topic %s; if it does not read that topic, name only the tables that it reads", w.Group, p.topic)
		case got.Err != nil:
			return fmt.Errorf("cannot read the offset of group %q in topic %s: %w", w.Group, p.topic, got.Err)
		case !found || got.At < 0:
			return fmt.Errorf("group %q has committed no offset in partition %d of topic %s", w.Group, p.number, p.topic)
		case got.At < wanted[p]:
			return fmt.Errorf("group %q is at offset %d in partition %d of topic %s, and has yet to reach %d", w.Group, got.At, p.number, p.topic, wanted[p])
		}
	}
	return nil
}
