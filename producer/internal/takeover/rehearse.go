package takeover

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer/internal/bind"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/schemas"
	"github.com/ctcast/ctcast/producer/internal/topics"
)

// rehearse fails if a table would be held, or Kafka would not create a missing topic. So a
// dry run is refused wherever an import is, and an import before it has created anything.
func (t *Takeover) rehearse(ctx context.Context) error {
	x, p := t.examiner, t.examiner.pipeline
	binder := &bind.Binder{
		Client: x.client, Feeds: feed.NewFactory(p.Feeds, x.db), Topics: p.Topics, Registrar: schemas.NewRehearsal(p.Registry, true).Registrar(),
		Inventory: topics.NewInventory(p.Topics, x.client, t.Plan, topics.Onlooker{}, &topics.Refusals{}),
	}
	candidates := make([]bind.Candidate, len(t.Chosen))
	for i, c := range t.Chosen {
		candidates[i] = bind.Candidate{Choice: c, Topic: x.topics[c.Table.TopicName()]}
	}
	missing, err := binder.Try(ctx, candidates)
	if err != nil {
		return err
	}
	standings, _, err := kafka.Inspect(ctx, x.client, slices.Concat(p.Topics.Own, missing)...)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(standings)) {
		if err := standings[name].Err; kafka.Refused(err) {
			return fmt.Errorf("topic %s cannot be used: %w", name, err)
		}
	}
	return nil
}
